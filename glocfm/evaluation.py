"""The one evaluator for every method that works in rooms."""

import time
import zlib
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from common import runs
from common.errors import InputError
from common.metrics import error_summary
from glocfm.dataset import impairments
from glocfm.dataset.channels import Subcarriers
from glocfm.dataset.radio import Radio
from glocfm.dataset.rooms import Room, keep_receivers, observe
from glocfm.dataset.scene import Scene
from glocfm.model.network import Fix

CHUNK = 128


class Method(Protocol):
    def basis(self, radio: Radio, device: torch.device) -> Subcarriers:
        """The form in which the method takes its channels."""

    def prepare(self, scene: Scene) -> Any:
        """Work that is done once for a room and its receivers."""

    def __call__(self, site: Any, channels: torch.Tensor) -> Fix: ...


def receiver_sets(room: Room, count: int, samples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which receivers serve which of the samples. With fewer than all, each is left out in turn."""
    total = len(room.scene.receivers)
    if not 1 <= count <= total:
        raise InputError(f"room {room.name} has {total} receivers, so {count} cannot be scored")
    turns = 1 if count == total else total
    for first in np.unique(samples % turns):
        yield np.sort((first + 1 + np.arange(count)) % total), np.flatnonzero(samples % turns == first)


@torch.no_grad()
def predict(
    method: Method,
    rooms: list[Room],
    device: torch.device,
    receivers: int | None = None,
    impairment: str = "none",
    every: int = 1,
    progress: bool = True,
) -> pd.DataFrame:
    """Locate every `every`-th transmitter. Noise and impairments are seeded by the room's name.

    The column `los` counts the receivers in use that have line of sight.
    """
    tables, seconds = [], 0.0
    for room in tqdm(rooms, "scoring", unit="room", leave=False, mininterval=2, disable=not progress):
        basis = method.basis(room.scene.radio, device)
        room_tables = []
        for start in range(0, len(room.positions), CHUNK):
            samples = np.arange(start, min(start + CHUNK, len(room.positions)))
            rng = np.random.default_rng([zlib.crc32(room.name.encode()), start])
            whole = observe(room, basis, rng, samples, impairments.named(impairment))
            for chosen, rows in receiver_sets(room, receivers or len(room.scene.receivers), samples):
                rows = rows[samples[rows] % every == 0]
                if not len(rows):
                    continue
                batch = keep_receivers(whole, chosen, rows)
                started = time.perf_counter()
                fix = method(method.prepare(batch.scene), batch.channels)
                estimate = fix.position.cpu().numpy()
                seconds += time.perf_counter() - started

                # A sample that a method fails to locate is scored at the middle of the room.
                estimate = np.where(np.isfinite(estimate).all(1, keepdims=True), estimate, 0) + batch.origin
                extra: dict[str, np.ndarray] = {"sample": samples[rows]}
                if room.line_of_sight is not None:
                    extra["los"] = room.line_of_sight[samples[rows]][:, chosen].sum(1)
                if fix.radius90 is not None:
                    extra["radius90"] = fix.radius90.cpu().numpy().astype(float)
                room_tables.append(runs.prediction_table(estimate, room.positions[samples[rows]], room.name, **extra))
        tables.append(pd.concat(room_tables).sort_values("sample"))
    table = pd.concat(tables, ignore_index=True)
    table.attrs["seconds"] = seconds
    return table


def validate(method: Method, rooms: list[Room], device: torch.device, impairment: str, every: int = 1) -> dict:
    table = predict(method, rooms, device, impairment=impairment, every=every, progress=False)
    return error_summary(runs.with_error(table)["error"].to_numpy())
