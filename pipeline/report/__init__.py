"""The report, drawn from stored results alone."""
