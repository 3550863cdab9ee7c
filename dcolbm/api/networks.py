"""The co-occurrence network of a table."""

import logging
from pathlib import Path
from typing import Any

from dcolbm.analysis.modules import findings
from dcolbm.export.files import save_network
from dcolbm.export.folder import check_free
from dcolbm.keywords import takes
from dcolbm.options import NetworkOptions, plain
from dcolbm.parallel.choosing import memory_limit
from dcolbm.pipeline.network import network_of
from dcolbm.pipeline.workspace import workspace
from dcolbm.report.notebook import findings_html
from dcolbm.results.network import NetworkResult
from dcolbm.results.result import Result
from dcolbm.results.stored import opened
from dcolbm.store.opening import Data

_log = logging.getLogger(__name__)


class Network(NetworkResult):
    """Correlations between taxa, the edges among them, and their modules.

    Attributes
    ----------
    correlations : pandas.DataFrame
        SparCC's, with the taxon ids on both sides.
    edges : pandas.DataFrame
        Each edge's `source`, `target`, `correlation`, `p_value` and `q_value`.
    taxa : pandas.DataFrame
        Every taxon, with its `module` and `degree`, or the `reason` that it was not correlated.
    modules : pandas.DataFrame
        Each module's size, its edges by sign, and its leading taxa.
    agreement : pandas.DataFrame or None
        The taxa that each module shares with each taxon block of the `fit`.
    summary : dict
        What `summary.json` holds.
    """

    def _repr_html_(self) -> str:
        return findings_html(findings(self))


@takes(NetworkOptions)
def network(
    data: Data,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    fit: Result | str | Path | None = None,
    **options: Any,
) -> Network:
    """Correlate the taxa of a table by SparCC, choose edges, and find their modules.

    Parameters
    ----------
    data : path or object, as for `dcolbm.fit`
        The table of read counts.
    out : str | Path, optional
        A folder for the matrix, the edges, GraphML and a report.
    overwrite : bool, default False
        Replace an earlier network in `out`.
    fit : Model, or the path of a result, optional
        A fit of the same table, whose taxon blocks the modules are compared with.
    {options}

    Returns
    -------
    Network

    Examples
    --------
    >>> _ = dcolbm.simulate("table.tsv", samples=200, seed=1)
    >>> dcolbm.network("table.tsv", max_taxa=50).correlations.shape
    (50, 50)
    """
    settings, model = NetworkOptions.of(options), None if fit is None else opened(fit)
    memory_limit(settings)
    if out is not None:
        check_free(out, overwrite, for_model=False)
    with workspace(out, settings.scratch) as work:
        found = Network(**vars(network_of(data, settings, work, model)))
        for warning in found.warnings:
            _log.warning(warning)
        if out is not None:
            save_network(found, None if fit is None else plain(fit), Path(out), overwrite)
    return found
