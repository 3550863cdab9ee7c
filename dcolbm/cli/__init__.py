"""The command: a thin front on the Python API."""
