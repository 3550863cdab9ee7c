"""Prints `dcolbm/__init__.pyi`, from which editors learn the keywords. `make stub` runs it.

The options are defined once, in `dcolbm/options.py`, and an editor runs no decorator.
"""

import inspect
import re
import textwrap

import dcolbm

HEAD = """# Written by `make stub`, from options.py and the docstrings. Don't edit it.

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pandas import DataFrame, Series

from dcolbm import figures as figures
from dcolbm.results.result import Result
from dcolbm.version import __version__ as __version__
"""


def stub():
    imports, functions = [], []
    for name in [*dcolbm.__all__, "LatentBlockModel"]:
        value = getattr(dcolbm, name)
        if "__signature__" not in vars(value):
            imports.append(f"from {value.__module__} import {name} as {name}\n")
            continue
        signature = re.sub(r"(?:[a-z_]+\.)+(?=[A-Z])", "", str(inspect.signature(value)))
        docstring = textwrap.indent(f'r"""{inspect.getdoc(value)}\n"""', "    ")
        functions.append(f"\ndef {name}{signature}:\n{docstring}\n")
    return "".join([HEAD, *imports, *functions])


if __name__ == "__main__":
    print(stub())
