"""The mixture that lets one set of weights serve many radios, rooms and faults."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from common.geometry import rotation_matrix
from glocfm.dataset.impairments import FIELD
from glocfm.dataset.rooms import Batch, TrainingSet, keep_receivers, observe

RADIOS = 100
USUAL_RADIO = 0.35
RECEIVER_ODDS = np.array([1, 2, 4, 8, 3, 3, 2, 3])


@cache
def other_radio(number: int) -> dict[str, Any]:
    rng = np.random.default_rng(number)
    rows, cols = [
        (1, 3),
        (1, 4),
        (2, 2),
        (1, 8),
        (8, 8),
        (3, 1),
        (4, 4),
        (4, 4),
        *rng.integers(2, 9, (5, 2)),
    ][number % 13]
    bandwidth_hz = float(rng.choice([20, 40, 80, 160, rng.uniform(20, 160)])) * 1e6
    count = int(rng.choice([32, 64, 128, 256, 1024]))
    slots = np.arange(count) - count // 2
    pattern = rng.choice(["all", "guarded", "gap", "scattered"], p=[0.45, 0.25, 0.15, 0.15])
    used = {
        "all": np.ones(count, bool),
        "guarded": (np.abs(slots) < 0.44 * count) & (slots != 0),
        "gap": np.abs(slots / count - rng.uniform(-0.25, 0.25)) > 0.15,
        "scattered": rng.permutation(count) < max(20, count // 8),
    }[pattern]
    return {
        "rows": int(rows),
        "cols": int(cols),
        "spacing_wavelengths": float(rng.choice([0.5, 0.5, rng.uniform(0.35, 0.6)])),
        "bandwidth_hz": bandwidth_hz,
        "subcarriers": int(used.sum()),
        "listed_offsets_hz": tuple((slots[used] * bandwidth_hz / count).tolist()),
    }


@dataclass(frozen=True)
class VariedTrainingSet(TrainingSet):
    def draw(self, rng: np.random.Generator, size: int, drop_one: bool | None = None) -> Batch:
        # Rooms with more receivers are fewer, and they are the large ones.
        odds = np.array([len(room.scene.receivers) for room in self.rooms], dtype=float)
        room = self.rooms[rng.choice(len(odds), p=odds / odds.sum())]
        usual = rng.uniform() < USUAL_RADIO
        radio = {} if usual else other_radio(int(rng.integers(RADIOS)))
        room = room.with_radio(carrier_hz=3.5e9, synchronised=bool(rng.uniform() > 0.2), **radio)
        room = room.with_bounds_only() if rng.uniform() < 0.1 else room
        # Faults also come singly, or a clean map would pass for proof of clean clocks.
        chance = rng.choice([0, 0.5, 1], p=[0.35, 0.35, 0.3])
        active = tuple(name for name in FIELD if rng.uniform() < chance)
        turn = rotation_matrix([rng.uniform(0, 2 * np.pi), 0, 0]) * [1, rng.choice([-1, 1]), 1]
        samples = rng.permutation(len(room.positions))[:size]
        batch = observe(room, self.basis_for(room.scene.radio, self.device), rng, samples, active, turn)
        odds = RECEIVER_ODDS[: len(room.scene.receivers)]
        count = 1 + rng.choice(len(odds), p=odds / odds.sum())
        return keep_receivers(batch, rng.permutation(len(room.scene.receivers))[:count])
