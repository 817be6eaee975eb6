"""Timing a whole command, and making input files of any size for it."""

import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from geonr_psw.config import DataOptions
from geonr_psw.dataset.splits import Splits
from geonr_psw.readers import ray_table

EXAMPLE = Path(__file__).parents[1] / "glocfm" / "example"
# The command reports its own peak (Linux only), since a child's `ru_maxrss` starts from its parent's.
MEASURED = """
import atexit, pathlib, runpy, sys
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""


def measure(module: str, *arguments: object) -> tuple[float, float]:
    """The seconds and peak megabytes of `python -m module`, start-up included."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, module, *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{module} failed: {done.stderr[-1000:]}")
    return time.perf_counter() - started, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1024


def room_flags(folder: Path) -> list[object]:
    return ["--scene", folder / "scene.ply", "--receivers", folder / "receivers.yaml"]


def write_captures(folder: Path, samples: int) -> Path:
    """The example room, with its labelled samples repeated."""
    shutil.copytree(EXAMPLE, folder)
    csi = np.load(EXAMPLE / "csi.npy")
    with (folder / "csi.npy").open("wb") as file:
        header = np.lib.format.header_data_from_array_1_0(csi) | {"shape": (samples, *csi.shape[1:])}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, samples, len(csi)):
            file.write(csi[: samples - start].tobytes())
    names, *rows = (EXAMPLE / "positions.csv").read_text().splitlines()
    (folder / "positions.csv").write_text("\n".join([names, *np.resize(rows, samples)]))
    return folder


def write_rays(path: Path, count: int) -> Path:
    """A table of the streets' training and validation links, repeated with fresh errors and as new tracks."""
    splits = Splits(DataOptions(band="60", impairment="estimated"))
    known = np.flatnonzero(splits.links.split != "test")
    links, number = splits.links[np.resize(known, count)], np.arange(count)
    links = replace(
        links,
        rays=splits.observe(links, np.random.default_rng(0)).rays,
        name=number.astype(str),
        track=np.char.add(links.track.astype(str), np.char.mod("/%d", number // len(known))),
    )
    ray_table.write(path, links)
    return path
