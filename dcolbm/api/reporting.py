"""Writing a result's report again."""

from pathlib import Path

import pandas as pd

from dcolbm.api.model import Collection, load
from dcolbm.errors import InputError
from dcolbm.export.folder import adding
from dcolbm.io.names import names_in, read_names
from dcolbm.report.page import collection_page, fit_page
from dcolbm.results.stored import write_names


def write_report(result: str | Path, names: str | Path | pd.DataFrame | None = None) -> Path:
    """Write a result's `report.html` again, without a refit, and with any names for its groups.

    Parameters
    ----------
    result : str | Path
        The folder of a fit or of a collection.
    names : str | Path | pandas.DataFrame, optional
        A table of `level` (type, block or taxon_block), `number` and `name`. The model keeps the
        names, as do its updates. An empty name takes one away.

    Returns
    -------
    pathlib.Path
        The report.

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, sample_blocks=3, seed=1)
    >>> _ = dcolbm.fit("table.tsv", "result", report=False)
    >>> names = pandas.DataFrame({"level": ["type"], "number": [1], "name": ["healthy"]})
    >>> "Type 1: healthy" in dcolbm.write_report("result", names).read_text()
    True
    """
    folder = Path(result).resolve()  # A link such as `latest` may move on meanwhile.
    found = load(folder)
    if isinstance(found, Collection):
        if names is not None:
            raise InputError(
                f"{result} is a collection: give names to a group, such as {result}/group_1"
            )
        page = collection_page(found)
    else:
        if names is not None:
            found = found.named(
                names_in(names) if isinstance(names, pd.DataFrame) else read_names(names)
            )
        page = fit_page(found, found.comparison, found.dynamics)
    with adding(folder, "report.html") as staged:
        staged.write_text(page, encoding="utf-8")
        if names is not None and not isinstance(found, Collection):
            write_names(found.names, folder)
    return Path(result, "report.html")
