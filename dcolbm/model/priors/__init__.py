"""Priors on the memberships of one axis. A new one is a file here, and touches no loop."""

from dcolbm.model.priors.constant import Prior, Proportions

__all__ = ["Prior", "Proportions"]
