"""Prints pip constraints that pin each dependency to its lower bound, for `make test-oldest`."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = (each for name, each in project["optional-dependencies"].items() if name != "dev")
for requirement in sum(extras, project["dependencies"]):
    if bound := re.match(r"([\w-]+)(?:\[\w+\])?>=([\w.]+)", requirement):
        print(*bound.groups(), sep="==")
