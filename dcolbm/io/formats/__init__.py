"""One module for each table format: how it is recognised, and how it is read."""
