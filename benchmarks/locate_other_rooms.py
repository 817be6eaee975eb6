"""Error and memory of the `glocfm.locate` command. Run python -m benchmarks.other_rooms first."""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from baselines.indoor.direct_path import DirectPath
from benchmarks.tables import write_table
from common import runs
from common.cli import parse
from glocfm.dataset import captures
from glocfm.evaluation import Condition, predict

EXAMPLE = Path(__file__).parents[1] / "glocfm" / "example"
# The command reports its own peak (Linux only), since a child's `ru_maxrss` starts from its parent's.
MEASURED = """
import pathlib, runpy
runpy.run_module("glocfm.locate", run_name="__main__")
print(pathlib.Path("/proc/self/status").read_text())
"""


@dataclass(frozen=True)
class Options:
    rooms: Path = Path("outputs/other-rooms")
    sizes: tuple[int, ...] = (1, 1000, 100_000)
    """The largest needs 3.3 GB of temporary disk."""
    out: Path = Path("outputs")


def locate(folder: Path, csi: Path) -> tuple[pd.DataFrame, float, float]:
    """The fixes, seconds and peak megabytes of one command, start-up included."""
    with tempfile.TemporaryDirectory() as scratch:
        files = ["--scene", folder / "scene.ply", "--receivers", folder / "receivers.yaml", "--csi", csi]
        started = time.perf_counter()
        status = subprocess.check_output(
            [sys.executable, "-c", MEASURED, *files, "--out", f"{scratch}/p.csv"], text=True
        )
        peak_kb = int(status.split("VmHWM:")[1].split()[0])
        return pd.read_csv(f"{scratch}/p.csv"), time.perf_counter() - started, peak_kb / 1024


def accuracy(options: Options) -> list[list[str]]:
    rows = [["Room", "Samples", "GLocFM+ mean", "Median", "radius90 covers", "Direct-path mean", "Median"]]
    for folder in captures.room_folders(options.rooms):
        room, fixes = captures.read_room(folder, "all"), locate(folder, folder / "csi.npy")[0]
        ours = np.linalg.norm(fixes[runs.ESTIMATE].to_numpy() - room.positions, axis=1)
        theirs = runs.with_error(predict(DirectPath(0), [room], torch.device("cpu"), Condition()))["error"]
        cells = [f"{measure(errors):.3f}" for errors in (ours, theirs) for measure in (np.mean, np.median)]
        rows.append(
            [folder.name, str(len(ours)), *cells[:2], f"{(ours <= fixes['radius90']).mean():.0%}", *cells[2:]]
        )
    return rows


def scaling(options: Options) -> list[list[str]]:
    rows, csi = [["Samples", "Seconds", "Peak memory (MB)"]], np.load(EXAMPLE / "csi.npy")
    for size in options.sizes:
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            header = np.lib.format.header_data_from_array_1_0(csi) | {"shape": (size, *csi.shape[1:])}
            np.lib.format.write_array_header_1_0(file, header)
            for start in range(0, size, len(csi)):
                file.write(csi[: size - start].tobytes())
            file.flush()
            _, seconds, megabytes = locate(EXAMPLE, Path(file.name))
        rows.append([f"{size:,}", f"{seconds:.1f}", f"{megabytes:.0f}"])
    return rows


if __name__ == "__main__":
    options = parse(Options)
    about = "3D error in metres of the command, in rooms that our generator didn't make (benchmarks/other_rooms.py)."
    write_table(options.out / "glocfm_other_rooms.md", about, accuracy(options))
    about = "The `glocfm.locate` command on the example room, start-up included."
    write_table(options.out / "glocfm_speed_scaling.md", about, scaling(options))
