"""Several studies: sample types once the lab is accounted for, and what the studies share."""

import dcolbm

truth = dcolbm.simulate("studies.zarr", samples=900, studies=3, study_effect=1.2)
options = {"metadata": truth / "metadata.tsv", "restarts": 2}

for adjust_for in (None, "study"):
    model = dcolbm.fit("studies.zarr", adjust_for=adjust_for, **options)
    print(f"Adjusted for {adjust_for}: {model}", model.associations, sep="\n")

shared = dcolbm.collection("studies.zarr", out="studies_result", by="study", model="rho", **options)
print(shared, shared.proportions.query("axis == 'samples'"), sep="\n")
