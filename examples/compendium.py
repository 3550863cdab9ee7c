"""Download the Human Microbiome Compendium (Abdill et al. 2025) from Zenodo, and fit it.

python examples/compendium.py [URL of a folder that has its two files]
"""

import json
import sys
from pathlib import Path
from urllib.request import urlopen, urlretrieve

import dcolbm

CONCEPT = "https://zenodo.org/api/records/8186993"  # leads to the latest release


def latest_release() -> str:
    with urlopen(CONCEPT) as record:
        return f"https://zenodo.org/records/{json.load(record)['id']}/files"


source = sys.argv[1] if sys.argv[1:] else latest_release()
table, metadata = "taxonomic_table.csv.gz", "sample_metadata.tsv"
for name in (table, metadata):
    if not Path(name).exists():
        urlretrieve(f"{source}/{name}", f"{name}.part")
        Path(f"{name}.part").rename(name)

store = dcolbm.ingest("compendium.zarr", table, metadata=metadata)
model = dcolbm.fit(store, "compendium_result", adjust_for="project", min_depth=1000)
print(model, model.associations, sep="\n")
