"""A result for people: figures, and one offline page."""
