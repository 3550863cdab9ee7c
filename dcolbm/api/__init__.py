"""The public functions and classes: thin fronts on `pipeline`, with no maths."""
