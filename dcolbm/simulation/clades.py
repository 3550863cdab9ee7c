"""A random taxonomy, and the tree that goes with it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_PREFIXES = ("p__Phylum", "c__Class", "o__Order", "f__Family", "g__Genus")


@dataclass(frozen=True)
class Clades:
    ranks: NDArray  # each taxon's phylum to genus, (n_taxa, 5); relatives are neighbours
    lengths: NDArray  # of the branch above each of them and above the taxon, (n_taxa, 6)

    @classmethod
    def grow(cls, n_taxa: int, rng: np.random.Generator) -> "Clades":
        # Each rank cuts the row of taxa where the rank above does, and in more places.
        cuts = rng.permutation(n_taxa - 1)
        n_clades = np.round(n_taxa ** np.array([0.2, 0.33, 0.46, 0.6, 0.8]))
        ranks = np.vstack([np.zeros(5, int), np.cumsum(cuts[:, None] < n_clades - 1, axis=0)])
        return cls(ranks, rng.gamma(4, 0.02, (n_taxa, 6)))

    @property
    def families(self) -> NDArray:
        return self.ranks[:, 3]

    def lineages(self) -> list[str]:
        template = "; ".join(["k__Bacteria", *(f"{prefix}{{}}" for prefix in _PREFIXES)])
        return [template.format(*row) for row in (self.ranks + 1).tolist()]

    def newick(self, names: list[str]) -> str:
        depth = self.ranks.shape[1]
        changed = (np.diff(self.ranks, axis=0) != 0).sum(axis=1).tolist()
        tips = []
        for name, opened, closed, lengths in zip(
            names, [depth, *changed], [*changed, depth], self.lengths, strict=True
        ):
            closing = "".join(f"):{length:.4f}" for length in lengths[1 : 1 + closed])
            tips.append(f"{'(' * opened}{name}:{lengths[0]:.4f}{closing}")
        return f"({','.join(tips)});\n"
