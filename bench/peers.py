"""The peers, each in a process of its own with a time cap, on the tables that dcolbm gets.

sparsebm and scikit-learn come from PyPI. graph-tool and DirichletMultinomial come from Debian
(python3-graph-tool, r-bioc-dirichletmultinomial). One that is not installed is reported so.
"""

import os
import sys

import numpy as np
from scipy import io
from sklearn.metrics import adjusted_rand_score

import dcolbm
from bench import tables
from bench.measure import dcolbm_command, heading, in_memory, row, run

CAP = int(os.environ.get("DCOLBM_PEER_CAP", 90))

# Each reads a Matrix Market file (samples, taxa) and k, and prints a note, then sample labels.
_READ = """
import sys, numpy as np, scipy.io
x, k = scipy.io.mmread(sys.argv[1]).tocsr(), int(sys.argv[2])"""
PEERS = {
    "sparsebm, one start": (
        sys.executable, "-c", _READ + """
from sparsebm import LBM
np.random.seed(0)
model = LBM(k, k, n_init=1, n_init_total_run=1, verbosity=0, use_gpu=False)
model.fit((x > 0).astype(float))
print(f"bound {model.loglikelihood_:.0f}"); print(*model.row_labels)""",
    ),
    "scikit-learn, spectral": (
        sys.executable, "-c", _READ + """
from sklearn.cluster import SpectralCoclustering
print(); print(*SpectralCoclustering(k, random_state=0).fit(x.sqrt()).row_labels_)""",
    ),
    "graph-tool, nested": (
        "/usr/bin/python3", "-c", _READ + """
import graph_tool as gt, graph_tool.inference as inference
gt.seed_rng(1); cells = x.tocoo(); n = x.shape[0]; graph = gt.Graph(directed=False)
graph.add_edge_list(np.column_stack([cells.row, n + cells.col]))
side = graph.new_vp("int", vals=np.arange(graph.num_vertices()) >= n)
state = inference.minimize_nested_blockmodel_dl(graph, state_args={"clabel": side, "pclabel": side})
print(); print(*state.get_bs()[0][:n])""",
    ),
    "DirichletMultinomial": (
        "Rscript", "-e", "a <- commandArgs(TRUE); x <- as.matrix(Matrix::readMM(a[1])); "
        "dimnames(x) <- list(seq_len(nrow(x)), seq_len(ncol(x))); "
        "fit <- DirichletMultinomial::dmn(x, as.integer(a[2]), seed = 1); "
        "writeLines(''); cat(max.col(DirichletMultinomial::mixture(fit)), fill = 1e5)",
    ),
}  # fmt: skip


def compare(folder):
    heading("table", "tool", "time", "memory", "sample ARI", "note")
    matrix, _, blocks = tables.planted_binary(0)
    if not (binary := folder / "binary.zarr").exists():
        tables.store_of(matrix, binary)
    fixed = (
        "--law",
        "bernoulli",
        "--taxon-blocks",
        10,
        "--sample-blocks",
        10,
        "--restarts",
        1,
        "--no-report",
    )
    _table(folder, "planted binary", binary, blocks, 10, fixed, list(PEERS)[:2], 5 * CAP)
    for path, column, k, peers in (
        (tables.CHAILLOU, "EnvType", 8, list(PEERS)),
        (tables.HMP, "body_habitat", 5, list(PEERS)[:3]),
        (tables.PHYLA, "region", 8, list(PEERS)[:3]),
    ):
        if not (store := folder / f"{path.parent.name}-real.zarr").exists():
            dcolbm.ingest(store, path)
        truth = tables.labels(path, column).fillna("unknown")
        _table(
            folder,
            path.parent.name,
            store,
            truth,
            k,
            ("--workers", 2) * (path != tables.CHAILLOU),
            peers,
        )


def _table(folder, name, location, truth, k, flags, peers, cap=CAP):
    ours = dcolbm_command("fit", location, "-o", folder / "result", "--overwrite", *flags)
    model = dcolbm.load(folder / "result")
    note = "{} x {} blocks, bound {:.0f}".format(*model.sums.shape, model.summary["elbo"])
    at_k = model.cut(sample_blocks=min(k, model.sums.shape[1]))
    row(
        name,
        "dcolbm",
        f"{ours.seconds:.1f} s",
        f"{ours.peak_gib:.2f} GiB",
        f"{tables.ari(at_k.samples, truth):.2f}",
        note,
    )

    store = dcolbm.open_store(location)
    matrix = in_memory(store)
    kept = matrix.sum(axis=1) > 0
    io.mmwrite(folder / "table.mtx", matrix[kept][:, matrix.sum(axis=0) > 0])
    for peer in peers:
        try:
            theirs = run(*PEERS[peer], folder / "table.mtx", k, cap=cap)
        except (RuntimeError, FileNotFoundError) as error:
            row(name, peer, "", "", "", f"did not run: {str(error).strip().splitlines()[-1][:80]}")
            continue
        if theirs.output is None:
            row(name, peer, f"over {cap} s", f"{theirs.peak_gib:.2f} GiB", "", "stopped")
            continue
        note, found = theirs.output.splitlines()[-2:]
        score = adjusted_rand_score(
            truth[store.samples["sample_id"][kept]], np.array(found.split())
        )
        row(
            name,
            peer,
            f"{theirs.seconds:.1f} s",
            f"{theirs.peak_gib:.2f} GiB",
            f"{score:.2f}",
            note,
        )
