"""Keeping text as text: in the TSV files that we write, and back when they are read."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dcolbm import tuning

# Quotes that are there already count, so that taking one off is always the exact reverse.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_WORD = r"^[-+][\pL\pN_.: -]*$"  # With no bracket or bar, it can call nothing.


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def rounded(table: pd.DataFrame, but: Sequence[str] = ()) -> pd.DataFrame:
    """To the six digits that shares are good for."""
    numbers = table.select_dtypes(float).drop(columns=but, errors="ignore")
    return table.assign(**numbers.map(lambda value: float(f"{value:.6g}")))


def write_tsv(frame: pd.DataFrame, path: Path, keep_words: bool = False) -> int:
    """Write a table. Returns how many cells got a `'` to keep them from being formulas.

    With `keep_words`, for a file that other programs join by id, a word such as `-80C_a` gets none.
    """
    with path.open("wb") as file:
        return _write(frame, file, keep_words)


def tsv_text(frame: pd.DataFrame) -> str:
    """What `write_tsv` would write."""
    _write(frame, file := io.BytesIO(), keep_words=False)
    return file.getvalue().decode()


def tsv_cells(texts: Sequence[str]) -> list[str]:
    """Each as it would stand in such a file."""
    return _quoted(pa.array(list(map(escape, texts)), pa.string())).to_pylist()


def _write(frame: pd.DataFrame, file: IO[bytes], keep_words: bool) -> int:
    escaped, step = 0, max(tuning.WRITTEN_CELLS // max(frame.shape[1], 1), 1)
    file.write("\t".join(tsv_cells(list(map(str, frame.columns)))).encode() + b"\n")
    for first in range(0, len(frame), step):
        columns = (column for _, column in frame[first : first + step].items())
        texts, counts = zip(*(_as_text(each, keep_words) for each in columns), strict=True)
        file.write(_lines(texts))
        file.write(b"\n")
        escaped += sum(counts)
    return escaped


def _lines(columns: Sequence[pa.Array]) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*(each.fill_null("") for each in columns), "\t")
    as_one_list = pa.ListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(as_one_list, "\n")[0].as_buffer()


def _as_text(column: pd.Series, keep_words: bool) -> tuple[pa.Array, int]:
    """Arrow does in a tenth of a second what pandas does in two, for a compendium's map."""
    if column.dtype == np.float32 or pd.api.types.is_integer_dtype(column):
        return pa.array(column).cast(pa.string()), 0
    if pd.api.types.is_numeric_dtype(column):
        codes, values = pd.factorize(column)
        form = "{:.12g}" if pd.api.types.is_float_dtype(column) else "{}"
        text = pa.array(list(map(form.format, values.tolist())), pa.string())
        return text.take(pa.array(codes, mask=codes < 0)), 0
    text = pa.array(column.to_numpy(object), pa.string(), from_pandas=True)
    risky = pc.match_substring_regex(text, f"^{_FORMULA.pattern}")
    if keep_words:
        risky = pc.and_not(risky, pc.match_substring_regex(text, _SIGNED_WORD))
    if count := risky.true_count:
        text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
    return _quoted(text), count


def _quoted(text: pa.Array) -> pa.Array:
    """As Python's `csv` does it."""
    needed = pc.match_substring_regex(text, '[\t\r\n"]')
    if not needed.true_count:
        return text
    doubled = pc.replace_substring(text, '"', '""')
    return pc.if_else(needed, pc.binary_join_element_wise('"', doubled, '"', ""), text)
