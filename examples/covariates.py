"""A fungus-tree network, with the trees' genetic distances as covariates of their blocks.

python examples/covariates.py NETWORK DISTANCES

The network has fungi in rows and trees in columns. The R package sbm has such data, from
Vacher et al. 2008.
"""

import sys

import dcolbm

network, distances = sys.argv[1:]
model = dcolbm.fit(
    network,
    law="bernoulli",
    orientation="samples-by-taxa",  # so that the trees are the taxa
    taxon_distances=distances,
    coordinates=2,
    restarts=2,
)
print(model)
print(model.tables["coefficients"].pivot(index="term", columns="block", values="coefficient"))
