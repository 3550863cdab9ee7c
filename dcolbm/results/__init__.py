"""The fitted model and its files. Nothing here knows how it was fitted."""
