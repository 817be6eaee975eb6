"""Error and memory of the `glocfm.locate` command. Run python -m benchmarks.other_rooms first."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from baselines.indoor.direct_path import DirectPath
from benchmarks.measure import measure, room_flags, write_captures
from benchmarks.tables import Output, write_table
from common import runs
from common.cli import parse
from glocfm.prediction import Condition, predict
from glocfm.readers import captures


@dataclass(frozen=True)
class Options(Output):
    rooms: Path = Path("outputs/other-rooms")
    sizes: tuple[int, ...] = (1, 1000, 100_000)
    """The largest needs 3.3 GB of temporary disk."""


def locate(folder: Path) -> tuple[pd.DataFrame, float, float]:
    """The fixes, seconds and peak megabytes of one command, start-up included."""
    with tempfile.TemporaryDirectory() as scratch:
        costs = measure(
            "glocfm.locate", *room_flags(folder), "--csi", folder / "csi.npy", "--out", f"{scratch}/p.csv"
        )
        return pd.read_csv(f"{scratch}/p.csv"), *costs


def accuracy(options: Options) -> list[list[str]]:
    rows = [
        [
            "Room",
            "Samples with a fix",
            "GLocFM+ mean",
            "Median",
            "radius90 covers",
            "Direct-path mean",
            "Median",
        ]
    ]
    for folder in captures.room_folders(options.rooms):
        room, fixes = captures.read_room(folder), locate(folder)[0]
        ours = np.linalg.norm(fixes[runs.ESTIMATE].to_numpy() - room.positions, axis=1)
        theirs = runs.with_error(predict(DirectPath(0), [room], torch.device("cpu"), Condition()))["error"]
        cells = [
            f"{average(errors):.3f}" for errors in (ours, theirs) for average in (np.nanmean, np.nanmedian)
        ]
        rows.append(
            [
                folder.name,
                f"{np.isfinite(ours).sum()} of {len(ours)}",
                *cells[:2],
                f"{(ours <= fixes['radius90']).mean():.0%}",
                *cells[2:],
            ]
        )
    return rows


def scaling(options: Options) -> list[list[str]]:
    rows = [["Samples", "Seconds", "Peak memory (MB)"]]
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            _, seconds, megabytes = locate(write_captures(Path(scratch, "room"), size))
        rows.append([f"{size:,}", f"{seconds:.1f}", f"{megabytes:.0f}"])
    return rows


if __name__ == "__main__":
    options = parse(Options)
    about = "3D error in metres of the command, in rooms that our generator didn't make (benchmarks/other_rooms.py)."
    write_table(options.out / "glocfm_other_rooms.md", about, accuracy(options))
    about = "The `glocfm.locate` command on the example room, start-up included."
    write_table(options.out / "glocfm_speed_scaling.md", about, scaling(options))
