"""Every command's time and peak memory, at a usual size and at ten times it: python -m benchmarks.commands."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks.measure import EXAMPLE, measure, room_flags, write_captures, write_rays
from benchmarks.tables import Output, write_table
from common.cli import parse

MUNICH = EXAMPLE.parents[1] / "geonr_psw" / "example" / "munich.yaml"
ABOUT = (
    "Whole commands, start-up included, at a usual size and at ten times it. Training is cut to the steps shown, "
    "with one validation."
)


@dataclass(frozen=True)
class Options(Output):
    """Time every command. Needs Linux, Sionna RT and GPT-2, and the training rooms in outputs/data."""

    only: str = ""
    """Only the commands whose name holds this text."""


@dataclass(frozen=True)
class Case:
    command: str
    unit: str
    usual: int
    flags: Callable[[int], list[object]]


def steps(stage: str, count: int) -> list[object]:
    return [f"--{stage}.steps", count, f"--{stage}.validations", 1]


def cases(scratch: Path) -> list[Case]:
    room = cache(lambda count: write_captures(scratch / f"room-{count}", count))
    rays = cache(lambda count: write_rays(scratch / f"rays-{count}.csv", count))
    scorer_only = [*steps("priors", 0), *steps("joint", 0)]
    plus, paper = (f"--checkpoint {model}-60-estimated" for model in ("plus", "paper"))

    def uncalibrated(count: int) -> Path:
        csi = np.load(room(count) / "csi.npy")
        phases = np.exp(2j * np.pi * np.random.default_rng(0).random((*csi.shape[1:3], 1)))
        np.save(path := scratch / f"walk-{count}.npy", csi * phases.astype(csi.dtype))
        return path

    return [
        Case("glocfm.generate", "training rooms", 1, lambda n: ["--shard", f"5/{177 // n + 1}"]),
        Case("glocfm.generate", "samples in a mesh", 128, lambda n: [*room_flags(EXAMPLE), "--samples", n]),
        Case("glocfm.train", "steps", 10, lambda n: [*scorer_only, *steps("scorer", n)]),
        Case("glocfm.train", "samples, 10 steps", 1000, lambda n: ["--data", room(n), *steps("refiner", 10)]),
        Case("glocfm.eval --checkpoint paper plus", "samples", 1000, lambda n: ["--data", room(n)]),
        Case(
            "glocfm.locate", "samples", 1000, lambda n: [*room_flags(EXAMPLE), "--csi", room(n) / "csi.npy"]
        ),
        Case("glocfm.calibrate", "samples", 200, lambda n: [*room_flags(EXAMPLE), "--csi", uncalibrated(n)]),
        Case("glocfm.export", "subcarriers", 32, lambda n: ["--split", "test", "--subcarriers", n]),
        Case("glocfm.nerf2.train --quick", "steps on toy data", 10, lambda n: steps("schedule", n)),
        Case("baselines.indoor.train --preset locgpt-aoa", "steps", 10, lambda n: steps("schedule", n)),
        Case("geonr_psw.generate --episodes 1", "scenes", 2, lambda n: ["--scenes", n]),
        Case(
            "geonr_psw.generate --scene munich",
            "places",
            1000,
            lambda n: ["--stations", MUNICH, "--links", n],
        ),
        Case("geonr_psw.export", "links", 400, lambda n: ["--split", "train", "--links", n]),
        Case("geonr_psw.train --preset paper", "steps", 2, lambda n: steps("schedule", n)),
        Case(
            "geonr_psw.train --preset plus",
            "links, 100 steps",
            10_000,
            lambda n: ["--data", rays(n), *steps("schedule", 100)],
        ),
        Case(f"geonr_psw.eval {plus}", "links", 10_000, lambda n: ["--data", rays(n)]),
        Case(f"geonr_psw.locate {plus}", "links in tracks", 10_000, lambda n: ["--rays", rays(n)]),
        Case(f"geonr_psw.locate {paper}", "links in tracks", 100, lambda n: ["--rays", rays(n)]),
        Case("baselines.outdoor.train --preset gnn", "steps", 30, lambda n: steps("schedule", n)),
    ]


def main(options: Options, scratch: Path) -> None:
    rows = [["Command", "Usual size", "--help (s)", "Seconds", "At 10×", "Peak MB", "At 10×"]]
    for number, case in enumerate(tqdm([case for case in cases(scratch) if options.only in case.command])):
        module, *fixed = case.command.split()
        costs = []
        for size in (case.usual, 10 * case.usual):
            out = [] if module.endswith("eval") else ["--out", scratch / f"{number}-{size}"]
            costs.append(measure(module, *fixed, *case.flags(size), *out))
        seconds, megabytes = zip(*costs)
        cells = [f"{value:.1f}" for value in (measure(module, "--help")[0], *seconds)]
        rows.append(
            [f"`{case.command}`", f"{case.usual:,} {case.unit}", *cells, *(f"{x:.0f}" for x in megabytes)]
        )
    write_table(options.out / "speed_commands.md", ABOUT, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(parse(Options), Path(folder))
