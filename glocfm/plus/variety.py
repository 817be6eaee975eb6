"""The mixture that lets one set of weights serve many radios, rooms and faults."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor

from common.geometry import rotation_matrix
from glocfm.dataset.channels import phasor
from glocfm.dataset.hardware import complex_normal, hopping, receive_filter
from glocfm.dataset.impairments import FIELD, HARDWARE
from glocfm.dataset.radio import Array
from glocfm.dataset.rooms import Batch, Room, TrainingSet, observe
from glocfm.dataset.scene import as_tensor
from glocfm.plus.band import PEAK_M, Band

BANDS, ARRAYS = 100, 60
SHAPES = ((1, 2), (1, 3), (1, 4), (2, 2), (1, 8), (8, 8), (3, 1), (2, 1), (4, 4), (4, 4))
RECEIVER_ODDS = np.array([1, 2, 4, 8, 3, 3, 2, 3])
# Shares of the batches. The last three are among those without the paper's radio.
USUAL_RADIO, FREE_CLOCKS, BOUNDS_ONLY, FILTERED = 0.4, 0.25, 0.1, 0.35
MIXED_ARRAYS, NOISIER, HOPPING = 0.2, 0.15, 0.1
NOISIER_DB = 20


@cache
def other_array(number: int) -> Array:
    rng = np.random.default_rng(number)
    rows, cols = [*SHAPES, *rng.integers(2, 9, (5, 2)).tolist()][number % (len(SHAPES) + 5)]
    return Array(rows, cols, float(rng.choice([0.5, rng.uniform(0.25, 0.6)])))


@cache
def other_band(number: int) -> dict[str, Any]:
    rng = np.random.default_rng(number)
    bandwidth_hz = float(rng.choice([20, 40, 80, 160, 15 * (160 / 15) ** rng.uniform()])) * 1e6
    count = int(rng.choice([32, 64, 128, 256, 1024]))
    slots = np.arange(count) - count // 2
    pattern = rng.choice(["all", "guarded", "gap", "scattered"], p=[0.4, 0.3, 0.15, 0.15])
    used = {
        "all": np.ones(count, bool),
        "guarded": (np.abs(slots) < 0.44 * count) & (slots != 0),
        "gap": np.abs(slots / count - rng.uniform(-0.25, 0.25)) > 0.15,
        "scattered": rng.permutation(count) < max(20, count // 8),
    }[pattern]
    return {
        "bandwidth_hz": bandwidth_hz,
        "subcarriers": int(used.sum()),
        "listed_offsets_hz": tuple((slots[used] * bandwidth_hz / count).tolist()),
    }


def some_of(names: tuple[str, ...], odds: list[float], rng: Generator) -> tuple[str, ...]:
    """None, about half or all. Faults also come singly, or a clean map would pass for proof of clean clocks."""
    chance = rng.choice([0, 0.4, 1], p=odds)
    return tuple(name for name in names if rng.uniform() < chance)


def with_some_receivers(room: Room, rng: Generator) -> Room:
    assert room.paths is not None
    odds = RECEIVER_ODDS[: len(room.scene.receivers)]
    chosen = rng.permutation(len(odds))[: 1 + rng.choice(len(odds), p=odds / odds.sum())]
    return replace(room, scene=room.scene.with_receivers(chosen), paths=room.paths[:, chosen])


def with_other_radio(room: Room, rng: Generator) -> Room:
    count = len(room.scene.receivers)
    numbers = rng.integers(ARRAYS, size=count if rng.uniform() < MIXED_ARRAYS else 1)
    room = room.with_radio(**other_band(int(rng.integers(BANDS))))
    return replace(room, scene=room.scene.with_arrays([other_array(n) for n in np.resize(numbers, count)]))


def noisier(batch: Batch, band: Band, rng: Generator) -> Tensor:
    power = band.noise_power * 10 ** (rng.uniform(0, NOISIER_DB) / 10)
    noise = as_tensor(complex_normal(rng, *batch.channels.shape) * (power / 2) ** 0.5, band.device)
    return batch.channels + noise * batch.scene.antennas(band.device).present[..., None]


@dataclass(frozen=True)
class VariedTrainingSet(TrainingSet):
    def draw(self, rng: Generator, size: int, drop_one: bool | None = None) -> Batch:
        # Rooms with more receivers are fewer, and they are the large ones.
        odds = np.array([len(room.scene.receivers) for room in self.rooms], dtype=float)
        room = with_some_receivers(self.rooms[rng.choice(len(odds), p=odds / odds.sum())], rng)
        usual = rng.uniform() < USUAL_RADIO
        hops = not usual and rng.uniform() < HOPPING
        room = room if usual else with_other_radio(room, rng)
        room = room.with_radio(carrier_hz=3.5e9, synchronised=not hops and rng.uniform() > FREE_CLOCKS)
        room = room.with_bounds_only() if rng.uniform() < BOUNDS_ONLY else room
        active = some_of(FIELD, [0.5, 0.3, 0.2], rng)
        active += some_of(tuple(name for name in HARDWARE if name != "filter"), [0.55, 0.35, 0.1], rng)
        turn = rotation_matrix([rng.uniform(0, 2 * np.pi), 0, 0]) * [1, rng.choice([-1, 1]), 1]
        band = self.basis_for(room.scene.radio, self.device)
        assert isinstance(band, Band)
        batch = observe(room, band, rng, rng.permutation(len(room.positions))[:size], active, turn)

        # These change slowly with frequency, so the bins can stand for the subcarriers.
        channels = noisier(batch, band, rng) if not usual and rng.uniform() < NOISIER else batch.channels
        if hops:
            channels = hopping(channels) * phasor(-PEAK_M * band.cycles_per_m)
        elif rng.uniform() < FILTERED:
            channels = receive_filter(channels, 2 * band.as_radio().offsets_hz / band.radio.bandwidth_hz, rng)
        return replace(batch, channels=channels)


@dataclass(frozen=True)
class RoughenedTrainingSet(TrainingSet):
    """A user's rooms, often with added faults. Their channels may be traced, and real radios must not be forgotten."""

    def draw(self, rng: Generator, size: int, drop_one: bool | None = None) -> Batch:
        active = some_of((*FIELD, "filter", "coupling"), [0.5, 0.3, 0.2], rng)
        return TrainingSet.draw(replace(self, active=active), rng, size, drop_one)
