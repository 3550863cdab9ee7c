"""Times the search by the public API alone, so that any release can run it. See `released.py`."""

import json
import sys

import dcolbm

if __name__ == "__main__":
    table, *seeds = sys.argv[1:]
    dcolbm.fit(table, restarts=1, seed=99)  # The kernels are compiled or loaded on first use.
    for seed in map(int, seeds):
        model = dcolbm.fit(table, seed=seed)
        timings = model.summary["timings"]
        times = {"seconds": timings["search"], "appraisal": timings.get("types_and_stability")}
        print(json.dumps(times | {"samples": len(model.samples), "taxa": len(model.taxa)}))
