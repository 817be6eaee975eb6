"""Speed of the indoor methods, side by side. Run from the repository: python -m benchmarks.glocfm_speed."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from baselines.indoor.direct_path import DirectPath
from benchmarks.tables import Output, write_table
from common.cli import parse
from common.training.hardware import map_on_cores, pick_device
from glocfm import config
from glocfm.checkpoints import open_checkpoint
from glocfm.dataset.channels import Subcarriers
from glocfm.dataset.rooms import observe
from glocfm.dataset.splits import Splits
from glocfm.locator import Locator
from glocfm.readers import captures
from glocfm.review import SCREENED_SAMPLES
from tests.indoor.plain_glocfm import locate_one

CPU = pick_device("cpu")
ROOMS = Splits(config.DataOptions())["test"]


@dataclass(frozen=True)
class Options(Output):
    parts: tuple[str, ...] = ("equations", "locate")
    """Either of equations and locate."""
    rooms: Path = Path("outputs/other-rooms")
    """Written by benchmarks/other_rooms.py."""


def fastest(*jobs: Callable[[], Any], repeats: int = 5) -> list[float]:
    """Seconds. The jobs take turns, so that a busy moment hits all alike."""
    seconds = np.empty((repeats, len(jobs)))
    for repeat, job in np.ndindex(seconds.shape):
        started = time.perf_counter()
        jobs[job]()
        seconds[repeat, job] = time.perf_counter() - started
    return seconds.min(0).tolist()


@torch.no_grad()
def equations(options: Options) -> list[list[str]]:
    """GLocFM on one room's 128 samples, from the channels on 1,024 subcarriers."""
    model, radio = open_checkpoint("paper").load_model("cpu"), ROOMS[0].scene.radio
    batch = observe(ROOMS[0], Subcarriers(radio, CPU), np.random.default_rng(0))

    def fast() -> torch.Tensor:
        return model(model.prepare(batch.scene), model.basis(radio, CPU).project(batch.channels)).position

    (pruned,) = fastest(fast, repeats=3)
    model.config = replace(model.config, shortlist=0)
    (whole,) = fastest(fast, repeats=2)
    started = time.perf_counter()
    plain = torch.stack([locate_one(model, batch.scene, csi) for csi in tqdm(batch.channels)])
    seconds, gap = time.perf_counter() - started, (plain - fast()).norm(dim=1).max() * 1000
    return [
        ["Path", "Seconds", "Times faster", "Largest difference (mm)"],
        ["Plain equations, a sample at a time", f"{seconds:.1f}", "", ""],
        ["Fast, all 576 candidates", f"{whole:.2f}", f"{seconds / whole:.0f}", f"{gap:.2f}"],
        ["Fast, the best 24", f"{pruned:.2f}", f"{seconds / pruned:.0f}", ""],
    ]


@torch.no_grad()
def locate(options: Options) -> list[list[str]]:
    """`Locator` against the direct-path search, on 1,024 samples in memory, in rooms that our generator didn't make.

    The search is timed as it is, and with a batch on each core as `Locator` works. In brackets: how many times
    faster `Locator` is with `check=False`, since the search checks nothing. One fix is of a stream past its start.
    """
    header = [
        "Room",
        "Set-up (s)",
        "One fix (ms)",
        "Fixes/s",
        "Unchecked",
        "Direct-path fixes/s",
        "With a batch a core",
    ]
    return [header, *(locate_in(folder) for folder in captures.room_folders(options.rooms))]


def locate_in(folder: Path) -> list[str]:
    room, search = captures.read_room(folder), DirectPath(0)
    csi = np.resize(room.csi[:], (1024, *room.csi.shape[1:]))
    started = time.perf_counter()
    locator = Locator(folder / "scene.ply", folder / "receivers.yaml", device="cpu")
    locator(csi[:1])
    set_up = time.perf_counter() - started
    basis = search.basis(room.scene.radio, CPU)
    grid = search.prepare(replace(locator.centred, radio=room.scene.radio))
    for sample in range(SCREENED_SAMPLES):  # a stream's first samples are checked
        locator(csi[sample : sample + 1])
    single = np.median([fastest(lambda n=n: locator(csi[n : n + 1]), repeats=2) for n in range(20)])

    @torch.no_grad()
    def find(part: torch.Tensor) -> Any:
        return search(grid, basis.project(part))

    parts = torch.from_numpy(csi).split(128)
    unchecked = Locator(folder / "scene.ply", folder / "receivers.yaml", device="cpu", check=False)
    checked, ours, *ways = fastest(
        lambda: locator(csi),
        lambda: unchecked(csi),
        lambda: list(map(find, parts)),
        lambda: list(map_on_cores(find, parts, CPU)),
        repeats=3,
    )
    return [
        folder.name,
        f"{set_up:.1f}",
        f"{1000 * single:.0f}",
        *(f"{len(csi) / seconds:.0f}" for seconds in (checked, ours)),
        *(f"{len(csi) / theirs:.0f} ({theirs / ours:.1f}×)" for theirs in ways),
    ]


if __name__ == "__main__":
    options = parse(Options)
    for part in options.parts:
        measure = {"equations": equations, "locate": locate}[part]
        write_table(
            options.out / f"glocfm_speed_{part}.md", " ".join(str(measure.__doc__).split()), measure(options)
        )
