"""The study: settings, readers, stages, store, statistics, report and command line."""
