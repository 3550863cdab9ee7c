"""A network with an edge in each row, as Gephi, igraph and NetworkX save one."""

from dcolbm.io import long
from dcolbm.io.edges import columns_of, lists_edges
from dcolbm.io.file import TableFile
from dcolbm.io.numbers import is_number
from dcolbm.io.table import Table


def recognises(file: TableFile) -> bool:
    return lists_edges(file.grid.header, file.options)


def read(file: TableFile) -> Table:
    grid = file.grid
    columns = columns_of(grid.header, lambda k: any(map(is_number, grid.column(k))), file.options)
    return long.read(file, long.Layout("list of edges", *columns, square=True))
