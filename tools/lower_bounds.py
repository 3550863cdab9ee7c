"""Prints pip constraints that pin each dependency to its lower bound, for `make test-oldest`."""

import re
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
project, for_building = settings["project"], settings["build-system"]["requires"]
extras = project["optional-dependencies"].values()
for requirement in sum(extras, for_building + project["dependencies"]):
    if bound := re.match(r"([\w-]+)(?:\[\w+\])?>=([\w.]+)", requirement):
        print(*bound.groups(), sep="==")
