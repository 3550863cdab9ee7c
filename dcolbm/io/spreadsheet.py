"""Keeping text as text: in the TSV files that we write, and back when they are read."""

import re
from pathlib import Path

import pandas as pd

# Quotes that are there already count, so that taking one off is always the exact reverse.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_tsv(frame: pd.DataFrame, path: Path) -> int:
    """Write a table. Returns how many cells got a `'` to keep them from being formulas."""
    frame, escaped = frame.rename(columns=lambda name: escape(str(name))), 0
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            risky = [text for text in frame[name].dropna().unique() if _FORMULA.match(text)]
            if risky:
                cells = frame[name].isin(risky)
                frame[name] = frame[name].mask(cells, "'" + frame[name][cells])
                escaped += int(cells.sum())
    frame.to_csv(path, sep="\t", index=False, lineterminator="\n", float_format="%.12g")
    return escaped
