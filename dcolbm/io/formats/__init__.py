"""The formats of tables. Each is a module that recognises its own files, and reads them."""

from typing import Protocol

from dcolbm.errors import InputError
from dcolbm.io.file import TableFile
from dcolbm.io.formats import (
    anndata,
    barplot,
    biom1,
    biom2,
    bracken,
    coverm,
    edges,
    emu,
    frogs,
    humann,
    kaiju,
    kraken,
    lefse,
    long_table,
    metaphlan,
    microbiomeanalyst,
    mothur,
    parquet,
    picrust2,
    plain,
    psmelt,
    sylph,
    taxpasta,
    usearch,
)
from dcolbm.io.orientation import TAXA_IN_ROWS
from dcolbm.io.table import Table


class Format(Protocol):
    def recognises(self, file: TableFile) -> bool: ...

    def read(self, file: TableFile) -> Table: ...


# By the names that `--format` takes. The first that recognises a file reads it.
BINARY: dict[str, Format] = {"biom1": biom1, "biom2": biom2, "anndata": anndata, "parquet": parquet}
OF_TOOLS: dict[str, Format] = {
    "barplot": barplot,
    "bracken": bracken,
    "coverm": coverm,
    "emu": emu,
    "frogs": frogs,
    "humann": humann,
    "kaiju": kaiju,
    "kraken": kraken,
    "metaphlan": metaphlan,
    "microbiomeanalyst": microbiomeanalyst,
    "mothur": mothur,
    "picrust2": picrust2,
    "psmelt": psmelt,
    "sylph": sylph,
    "taxpasta": taxpasta,
    "usearch": usearch,
    "lefse": lefse,
}
FORMATS: dict[str, Format] = (
    BINARY | OF_TOOLS | {"edges": edges, "long": long_table, "plain": plain}
)


def is_binary(file: TableFile) -> bool:
    return any(each.recognises(file) for each in BINARY.values())


def read(file: TableFile) -> Table:
    """As the file has it: `checks` comes next."""
    name, given = file.options.format, file.options.orientation
    if name == "edges" and not file.sheet and parquet.recognises(file):
        name = "parquet"
    if name and name not in BINARY and not file.sheet and is_binary(file):
        raise InputError(f"is not text, as --format {name} is: leave the flag out")
    reader = FORMATS[name] if name else next(f for f in FORMATS.values() if f.recognises(file))
    table = reader.read(file)
    if reader in (biom1, biom2) and humann.wrote(table.taxa[:200]):
        table = humann.unstratified(table)
    table.source = {"orientation": TAXA_IN_ROWS, "evidence": "the format"} | table.source
    if given and table.source["orientation"] not in (given, "long"):
        table.source |= {"orientation": given, "evidence": "--orientation"}
        return table.transposed()
    return table
