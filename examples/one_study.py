"""One study with its tree: python examples/one_study.py [TABLE TREE]

With no files, it simulates a study.
"""

import sys

import dcolbm

if sys.argv[1:]:
    table, tree = sys.argv[1:]
else:
    table = "study.tsv"
    tree = str(dcolbm.simulate(table, samples=300) / "tree.nwk")

model = dcolbm.fit(table, "study_result", tree=tree, phylo_prior=True, restarts=2)
print(model)
print(model.summary["structure"], model.types, sep="\n")
print(model.tables["levels"])
dcolbm.figures.enrichment(model).savefig("enrichment.svg")
