"""Times the search by the public API alone, so that any release can run it. See `released.py`."""

import json
import sys

import dcolbm

if __name__ == "__main__":
    table, *seeds = sys.argv[1:]
    dcolbm.fit(table, restarts=1, seed=99)  # The kernels are compiled or loaded on first use.
    for seed in map(int, seeds):
        model = dcolbm.fit(table, seed=seed)
        summary = model.summary
        found = {name: summary[name] for name in ("bicl", "null_bicl", "dispersion")}
        sizes = {"samples": len(model.samples), "taxa": len(model.taxa), "blocks": model.sums.shape}
        print(json.dumps(found | sizes | {"seconds": summary["timings"]["search"]}))
