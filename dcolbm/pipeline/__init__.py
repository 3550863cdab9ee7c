"""The jobs, step by step: from a dataset and options to a result."""
