"""Run by graph-tool's own Python: `python graph_tool_fit.py EDGES.npy LABELS.npy`."""

import sys
import time

import graph_tool as gt
import graph_tool.draw  # Its inference imports this, in a circle unless it comes first.
import numpy as np
from graph_tool.inference import minimize_blockmodel_dl

if __name__ == "__main__":
    edges = np.load(sys.argv[1])
    graph = gt.Graph(int(edges.max()) + 1, directed=False)
    graph.add_edge_list(edges)
    gt.seed_rng(1)
    start, clock = time.perf_counter(), time.process_time()
    state = minimize_blockmodel_dl(graph, state_args={"deg_corr": False})
    print(time.perf_counter() - start, time.process_time() - clock)
    np.save(sys.argv[2], np.asarray(state.get_blocks().a))
