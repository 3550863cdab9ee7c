"""The laws of a cell given its block pair. A new one is a file here and an entry in `LAWS`."""

from dcolbm.model.laws.base import Law
from dcolbm.model.laws.bernoulli import Bernoulli
from dcolbm.model.laws.hellinger import Hellinger
from dcolbm.model.laws.negative_binomial import NegativeBinomial
from dcolbm.model.laws.poisson import Poisson

LAWS: dict[str, type[Law]] = {
    law.name: law for law in (Hellinger, Bernoulli, Poisson, NegativeBinomial)
}

__all__ = ["LAWS", "Bernoulli", "Hellinger", "Law", "NegativeBinomial", "Poisson"]
