"""Measurements. Run one from the checkout, as in `python -m bench.kernel`."""
