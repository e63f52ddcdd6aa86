"""From continuous recordings to clean epochs, each joined to its word."""
