"""Choosing the blocks: starts, moves between models, and the climb over them."""
