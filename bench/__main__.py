"""Time, memory and accuracy at scale, beside the plain sweep and the peers.

`python -m bench` runs every part but `billion`, which needs 5 GB of disk. Name parts to run those.
"""

import sys

from bench import peers, scale
from bench.measure import workspace

if __name__ == "__main__":
    parts = sys.argv[1:] or ["compendium", "tenfold", "wide", "sweeps", "peers"]
    with workspace() as folder:
        if names := [name for name in parts if name in scale.TABLES]:
            scale.commands(folder, names)
        if "sweeps" in parts:
            scale.sweeps(folder)
        if "peers" in parts:
            peers.compare(folder)
