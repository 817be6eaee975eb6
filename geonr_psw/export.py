"""A split for other people's methods: `python -m geonr_psw.export --out rays.csv`, or `load_split`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from common.cli import one_line_errors, parse, say
from geonr_psw.config import STREETS, DataOptions, Impairment

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame

    from geonr_psw.dataset.splits import Splits


@dataclass(frozen=True)
class Options:
    """Write a split as a ray table, with the links, the errors and the truth that our tables score."""

    out: Path
    data: Path | None = None
    """By default, the shipped streets."""
    band: str = "60"
    impairment: Impairment | None = None
    """By default, estimated for a ray-traced dataset, and none for a ray table."""
    split: Literal["train", "val", "test"] = "test"
    rays: int = 10
    links: int | None = None
    """Only the first links."""


def open_splits(data: Path | None = None, band: Any = 60, impairment: Any = None, rays: int = 10) -> Splits:
    from geonr_psw.dataset.splits import Splits
    from geonr_psw.readers import reader_of

    impairment = impairment or ("estimated" if reader_of(data or STREETS).TRACED else "none")
    return Splits(DataOptions(data=data, band=str(band), impairment=impairment, rays=rays))


def load_split(
    split: str = "test", band: float | str = 60, impairment: str = "estimated", rays: int = 10
) -> dict[str, ndarray]:
    """The streets as arrays: `link`, `track`, `time_s` (N,), `position` (N, 3) and `rays` (N, rays, 7).

    Rays are strongest first and padded with NaN. Their fields are those of `dataset/links.py`.
    """
    links = open_splits(None, band, impairment, rays).observed(split)
    fields = {name: getattr(links, name) for name in ("track", "time_s", "position", "rays")}
    return {"link": links.name, **fields}


def answer_key(splits: Splits, split: str) -> DataFrame:
    """What `common.reports.entries` scores predictions against."""
    import numpy as np

    from common import runs

    links, known = splits.scored(split), splits.with_positions
    centre = (known[known.split == "train"] if "train" in known.split else known).position.mean(0)
    default = np.broadcast_to(centre, links.position.shape)
    return runs.prediction_table(default, links.position, links.groups(), link=links.name, los=links.los)


def setting_of(splits: Splits) -> dict[str, str]:
    """As the tables' CSV files have it."""
    band, impairment = splits.options.band, splits.options.impairment
    return {"band": band} | ({} if impairment == "none" else {"impairment": impairment})


def main(options: Options) -> None:
    from common.errors import InputError
    from common.files.spreadsheets import write_csv
    from geonr_psw.readers import ray_table

    if options.links is not None and options.links < 1:
        raise InputError("--links must be positive")
    splits = open_splits(options.data, options.band, options.impairment, options.rays)
    links = splits.scored(options.split)[: options.links]
    links = replace(links, from_map=links.from_map & False)  # they have a site's errors now
    # A ray table holds labels, and nothing tells one of ours from a user's own.
    write_csv(options.out, ray_table.to_frame(links), "%.12g", replace=False)
    say(f"Wrote {len(links)} links to {options.out}")


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))
