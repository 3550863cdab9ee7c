"""Variational EM over the chunks of a table, and placing new samples by the same E step."""
