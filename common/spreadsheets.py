"""Reading CSV files as people save them, and writing ones that spreadsheets won't execute."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from common.errors import InputError, reading
from common.files import atomic

HEADER_SEARCH_LINES = 50


def read_columns(path: Path, required: Sequence[str], max_megabytes: int = 500) -> pd.DataFrame:
    """All cells as stripped text, under lower-case names, indexed by line number. Empty rows are dropped.

    The header is the first line that holds every `required` name, which also settles the separator.
    """
    with reading(path, "a UTF-8 CSV file"):
        if path.stat().st_size > max_megabytes * 1e6:
            raise InputError(f"{path}: larger than the limit of {max_megabytes} MB")
        with path.open(encoding="utf-8-sig") as file:
            line_number, separator, names = _find_header(path, file, required)
            rows = csv.reader(file, delimiter=separator, skipinitialspace=separator != "\t")
            cells = {number: row for number, row in enumerate(rows, line_number + 1) if "".join(row).strip()}
    for number, row in cells.items():
        if "".join(row[len(names) :]).strip():
            raise InputError(f"{path}: line {number} has more cells than the header has names")
    repeated = [name for name in names if name and names.count(name) > 1]
    if repeated or not cells:
        raise InputError(f"{path}: " + (f"two columns are named {repeated[0]}" if repeated else "no rows"))
    padded = [row[: len(names)] + [""] * (len(names) - len(row)) for row in cells.values()]
    table = pd.DataFrame(padded, index=list(cells), columns=names, dtype=str)
    table = table.loc[:, table.columns != ""].apply(lambda column: column.str.strip())
    table.attrs["decimal_comma"] = separator != ","
    return table


def _find_header(path: Path, lines: Iterable[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    missing = list(required)
    for number, line in zip(range(1, HEADER_SEARCH_LINES + 1), lines):
        for separator in ",;\t| ":
            cells = next(
                csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=separator != "\t")
            )
            names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            missing = min(missing, [name for name in required if name.lower() not in names], key=len)
            if not missing:
                return number, separator, names
    raise InputError(f"{path}: no header line with the column {', '.join(missing)}")


def numbers(table: pd.DataFrame, columns: Sequence[str], path: Path, allow_empty: bool = False) -> np.ndarray:
    """(rows, columns) of finite floats from `read_columns`. With `allow_empty`, empty cells are NaN."""
    result = np.empty((len(table), len(columns)))
    for position, name in enumerate(columns):
        text = table[name].str.replace("−", "-")
        # In a comma-separated file, "1,234" could as well be a thousands separator.
        ambiguous = text.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
        if table.attrs["decimal_comma"] or not ambiguous[text.str.contains(",")].all():
            text = text.str.replace(",", ".")
        result[:, position] = pd.to_numeric(text, errors="coerce").to_numpy(float)
        bad = (
            ~np.isfinite(result[:, position]) & ~(allow_empty & text.str.lower().isin(["", "nan"])).to_numpy()
        )
        if bad.any():
            line = table.index[bad.argmax()]
            raise InputError(f"{path}: line {line}: {name} is {table.at[line, name]!r}, not a plain number")
    return result


def write_csv(path: Path, table: pd.DataFrame, float_format: str = "%.4f") -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        text = table[name].fillna("").astype(str)
        formula = text.str.match(r"[=+\-@\t\r]") & pd.to_numeric(text, errors="coerce").isna()
        table[name] = text.mask(formula, "'" + text)
    with atomic(path) as temporary:
        table.to_csv(temporary, index=False, float_format=float_format)
