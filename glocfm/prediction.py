"""The one evaluator for every method that works in rooms."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch.utils.flop_counter import FlopCounterMode
from tqdm import tqdm

from common import runs
from common.errors import InputError
from common.metrics import error_summary, pinball_loss
from glocfm.dataset import impairments
from glocfm.dataset.radio import Array
from glocfm.dataset.rooms import Batch, Room, keep_receivers, observe
from glocfm.method import Fixes, Method
from glocfm.plus.limits import check_one_array

CHUNK = 128


@dataclass(frozen=True)
class Condition:
    """How a split is scored. On the command line: receivers=3,impairment=field."""

    split: Literal["train", "val", "test"] = "test"
    receivers: int | None = None
    impairment: str = "none"
    array: str = ""
    """Rows × columns, such as 1x3. With 4x4-1x2, the receivers take turns."""
    bandwidth: float | None = None
    """MHz."""
    clocks: Literal["synchronised", "free"] = "synchronised"
    map: Literal["scan", "bounds"] = "scan"
    height: Literal["unknown", "known"] = "unknown"

    def __post_init__(self) -> None:
        impairments.named(self.impairment)

    def applied_to(self, room: Room) -> Room:
        if room.paths is None and (self.array or self.bandwidth):
            raise InputError(
                f"room {room.name} was captured with one array and bandwidth, which cannot be changed"
            )
        if self.array:
            if not re.fullmatch(r"[1-9]\d?x[1-9]\d?(-[1-9]\d?x[1-9]\d?)*", self.array):
                raise InputError(f"array={self.array}: expected rows x columns, such as 2x4 or 4x4-1x2")
            arrays = cycle(Array(*map(int, shape.split("x"))) for shape in self.array.split("-"))
            room = replace(room, scene=room.scene.with_arrays([next(arrays) for _ in room.scene.receivers]))
        room = room.with_radio(bandwidth_hz=self.bandwidth * 1e6) if self.bandwidth else room
        room = room.with_radio(synchronised=False) if self.clocks == "free" else room
        room = room.under(impairments.named(self.impairment))
        return room.with_bounds_only() if self.map == "bounds" else room


def receiver_sets(room: Room, count: int, samples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which receivers serve which of the samples. With fewer than all, each is left out in turn."""
    total = len(room.scene.receivers)
    if not 1 <= count <= total:
        raise InputError(f"room {room.name} has {total} receivers, so {count} cannot be scored")
    turns = 1 if count == total else total
    for first in np.unique(samples % turns):
        yield np.sort((first + 1 + np.arange(count)) % total), samples[samples % turns == first]


@torch.no_grad()
def predict(
    method: Method,
    rooms: list[Room],
    device: torch.device,
    condition: Condition,
    correct: Callable[[Batch], Batch] | None = None,
) -> pd.DataFrame:
    """Locate the transmitters. Noise and impairments are seeded by the room.

    The column `los` counts the receivers in use that have line of sight. `correct` applies a calibration.
    """
    tables, seconds = [], 0.0
    for room in tqdm(rooms, "scoring", unit="room", leave=False, mininterval=2, delay=5):
        room = condition.applied_to(room)
        if not getattr(method, "takes_mixed_arrays", False):
            check_one_array(room.scene, f"room {room.name}")
        basis = method.basis(room.scene.radio, device)
        rng = room.scoring_rng()
        whole, room_tables = observe(room, basis, rng, None, impairments.named(condition.impairment)), []
        whole = correct(whole) if correct else whole
        samples = np.arange(len(room.positions))
        for chosen, served in receiver_sets(room, condition.receivers or len(room.scene.receivers), samples):
            started = time.perf_counter()
            prepared, fixes = method.prepare(whole.scene.with_receivers(chosen)), []
            for first in range(0, len(served), CHUNK):
                batch = keep_receivers(whole, chosen, served[first : first + CHUNK])
                height = [batch.positions[:, 2]] if condition.height == "known" else []
                fix = method(prepared, batch.channels, *height)
                fixes.append(Fixes(fix.position, radius90=fix.radius90))  # the likelihood maps are large
            estimate = torch.cat([fix.position for fix in fixes]).cpu().numpy()
            seconds += time.perf_counter() - started

            # A sample that a method fails to locate is scored at the middle of the room.
            estimate = np.where(np.isfinite(estimate).all(1, keepdims=True), estimate, 0) + whole.origin
            extra: dict[str, np.ndarray] = {
                "sample": served if room.numbers is None else room.numbers[served]
            }
            if room.line_of_sight is not None:
                extra["los"] = room.line_of_sight[served][:, chosen].sum(1)
            if radii := [fix.radius90 for fix in fixes if fix.radius90 is not None]:
                extra["radius90"] = torch.cat(radii).cpu().numpy().astype(float)
            room_tables.append(runs.prediction_table(estimate, room.positions[served], room.name, **extra))
        tables.append(pd.concat(room_tables).sort_values("sample"))
    table = pd.concat(tables, ignore_index=True)
    table.attrs["seconds"] = seconds
    return table


def validate(method: Method, rooms: list[Room], device: torch.device, *impairments: str) -> dict[str, float]:
    tables = [predict(method, rooms, device, Condition(impairment=name)) for name in impairments]
    table = runs.with_error(pd.concat(tables))
    summary = error_summary(table["error"].to_numpy())
    if "radius90" in table:  # at its best scale, since calibration comes later
        log_ratio = np.log((table["error"] + 1e-4) / table["radius90"]).to_numpy()
        summary["pinball"] = pinball_loss(log_ratio, np.quantile(log_ratio, 0.9))
    return summary


def gflop(method: Method, room: Room, device: torch.device) -> float:
    """The matrix arithmetic of locating one transmitter in a new room, which is what the paper's costs compare."""
    with FlopCounterMode(display=False) as counter:
        predict(method, [room.subset(np.arange(1))], device, Condition())
    return round(counter.get_total_flops() / 1e9, 3)
