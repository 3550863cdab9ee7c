"""A spread of fits, by the public API alone, so that any release can run it.

`python -m tests.pinned` prints what the installed dcolbm gives. pinned.json is what 0.1.0 gave.
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score

import dcolbm

QUICK = {"restarts": 2}
CASES = {
    "hellinger": {},
    "bernoulli": {"law": "bernoulli", "criterion": "icl", **QUICK},
    "poisson": {"law": "poisson", "max_blocks": 8, **QUICK},
    "poisson, no margins": {"law": "poisson", "margins": False, "max_blocks": 6, **QUICK},
    "forced blocks": {"taxon_blocks": 9, "sample_blocks": 12, **QUICK},
    "rank": {"taxonomy": "taxonomy.tsv", "rank": "genus", "min_prevalence": 3, **QUICK},
    "tree prior": {"tree": "tree.nwk", "phylo_prior": True, **QUICK},
    "covariates": {"metadata": "metadata.tsv", "sample_covariates": "study", **QUICK},
    "tree coordinates": {"tree": "tree.nwk", "taxon_covariates": "tree", **QUICK},
    "adjusted": {"metadata": "metadata.tsv", "adjust_for": "study", **QUICK},
    "held out": {"hold_out": 0.1, **QUICK},
    "stochastic": {"method": "stochastic", **QUICK},
    "workers": {"workers": 2, **QUICK},
    "collection": {"metadata": "metadata.tsv", "by": "study", "model": "pirho", "hold_out": 0.1},
    "densities": {"metadata": "metadata.tsv", "by": "study", "law": "bernoulli", "model": "iid", "density": True},
    "pilot": {"large": True, "taxonomy": "taxonomy.tsv"},
    "pilot, adjusted, stochastic": {"large": True, "metadata": "metadata.tsv", "adjust_for": "study", "method": "stochastic"},
}  # fmt: skip


def record(folder, case):
    options = dict(CASES[case])
    large = options.pop("large", False)
    store = Path(folder, "large.zarr" if large else "small.zarr")
    if not store.exists():
        sizes = {"taxa": 300, "samples": 40_000 if large else 240, "richness": 50}
        dcolbm.simulate(store, studies=3, study_effect=0.4, **sizes)
    for name in options.keys() & {"taxonomy", "tree", "metadata"}:
        options[name] = store.with_suffix(".truth") / options[name]
    result = (dcolbm.collection if "by" in options else dcolbm.fit)(store, **options)
    planted = pd.read_csv(store.with_suffix(".truth") / "samples.tsv", sep="\t")
    both = planted.merge(result.samples.dropna(subset="block"), on="sample_id")
    models = getattr(result, "models", [result])
    return {
        "bicl": result.summary["bicl"],
        "null_bicl": sum(model.summary["null_bicl"] for model in models),
        "dispersion": result.summary["dispersion"],
        "ari": adjusted_rand_score(both["block_x"], both["block_y"]),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({case: record(scratch, case) for case in CASES}, indent=1))
