"""Rooms with labelled transmitters, and the batches that every indoor method trains and is scored on."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from common.errors import InputError
from common.geometry import rotation_matrix, unit_vector
from glocfm.dataset import impairments
from glocfm.dataset.boxes import box_mesh
from glocfm.dataset.channels import (
    FREE_CLOCK_PEAK_S,
    Subcarriers,
    channels_from_paths,
    phasor,
    restart_clocks,
)
from glocfm.dataset.hardware import ON_ANTENNAS, ON_FREQUENCIES, ON_PATHS, complex_normal
from glocfm.dataset.mesh import farthest_first, sample_cloud
from glocfm.dataset.radio import Radio
from glocfm.dataset.scene import Scene, as_tensor
from glocfm.dataset.storage import Paths, load_room

CAPTURES_AT_ONCE = 128
DROP_ONE_SHARE = 1 / 3  # of training batches, which lack a receiver
# How a method wants its channels, such as `delay_taps`.
BasisFor = Callable[[Radio, torch.device], Subcarriers]


@dataclass(frozen=True)
class Room:
    """A traced room has `paths`, and gives channels for any radio. A captured one has `csi`."""

    name: str
    scene: Scene
    positions: np.ndarray  # (S, 3)
    line_of_sight: np.ndarray | None = None  # (S, R)
    paths: np.ndarray | None = None  # (S, R, paths, 6): gain (real, imaginary), delay and arrival direction
    csi: Any = None  # (S, R, antennas, subcarriers), as an array or as a file that is indexed like one
    numbers: np.ndarray | None = None  # (S,): of a captured room's samples, in its files
    labels_hash: str = ""  # knows a captured room again, whatever its folder is called

    def scoring_rng(self) -> np.random.Generator:
        return np.random.default_rng([zlib.crc32((self.labels_hash or self.name).encode()), 0])

    def with_radio(self, **changes: Any) -> "Room":
        return replace(self, scene=replace(self.scene, radio=replace(self.scene.radio, **changes)))

    def under(self, active: tuple[str, ...]) -> "Room":
        """With the radio that its owner would describe under these impairments."""
        return self.with_radio(synchronised=False) if "clocks" in active else self

    def with_bounds_only(self) -> "Room":
        """The room as a user without a scan describes it: an empty box."""
        mesh = box_mesh(tuple(self.scene.bounds.ravel()))
        cloud = sample_cloud(mesh, np.random.default_rng(0))
        return replace(self, scene=replace(self.scene, cloud=cloud, mesh=mesh))

    def subset(self, samples: np.ndarray) -> "Room":
        arrays = {
            name: getattr(self, name) for name in ("positions", "line_of_sight", "paths", "csi", "numbers")
        }
        return replace(self, **{name: x.take(samples, 0) for name, x in arrays.items() if x is not None})


@dataclass(frozen=True)
class Batch:
    """Samples of one room, in a frame whose origin is the middle of the room."""

    scene: Scene
    channels: Tensor  # (S, R, antennas, K) complex
    positions: Tensor  # (S, 3)
    origin: np.ndarray  # (3,) in the room's own frame


def read_traced_room(path: Path) -> Room:
    layout, paths = load_room(path)
    radio = Radio(layout.carrier_hz)
    rng = np.random.default_rng(zlib.crc32(path.stem.encode()))
    cloud = farthest_first(sample_cloud(layout.mesh, rng))
    scene = Scene(radio, layout.receivers, rotation_matrix(layout.yaw_pitch_roll), cloud, layout.mesh)
    return Room(path.stem, scene, layout.transmitters, paths.line_of_sight, pack_paths(paths, radio))


def pack_paths(paths: Paths, radio: Radio) -> np.ndarray:
    gain = paths.gain / radio.gain_at_one_metre
    columns = [np.stack([gain.real, gain.imag, paths.delay_s], -1), unit_vector(paths.zenith, paths.azimuth)]
    return np.concatenate(columns, -1, dtype=np.float32)


def measure(
    room: Room, basis: Subcarriers, samples: np.ndarray, active: tuple[str, ...], rng: np.random.Generator
) -> Tensor:
    """(samples, receivers, antennas, K), with noise (Eq. 2) and each receiver's own carrier phase."""
    radio, device = room.scene.radio, basis.device
    links = (len(samples), len(room.scene.receivers))
    faults = impairments.among(ON_FREQUENCIES, active, rng)
    first_basis = Subcarriers(radio, device) if faults else basis
    lateness_s = as_tensor(impairments.timing_errors(active, links, rng)[..., None], device)
    if room.paths is not None:
        channels = traced_channels(room, first_basis, samples, lateness_s, active, rng)
    elif on_paths := [name for name in active if name in ON_PATHS]:
        raise InputError(
            f"room {room.name} was captured, and only traced paths can have the fault {on_paths[0]}"
        )
    else:
        channels = captured_channels(room, first_basis, samples, lateness_s)
        channels = through_antennas(channels.mT, room.scene, active, rng).mT
    for fault, stream in faults:
        channels = fault(channels, 2 * radio.offsets_hz / radio.bandwidth_hz, stream)
    channels = basis.project(channels) if faults else channels
    factors = impairments.antenna_errors(active, (links[1], len(radio.antennas)), rng)
    factors = factors * np.exp(2j * np.pi * rng.uniform(size=(*links, 1)))
    return channels.mul_(as_tensor(factors[..., None], device))


def through_antennas(
    values: Tensor, scene: Scene, active: tuple[str, ...], rng: np.random.Generator
) -> Tensor:
    for fault, stream in impairments.among(ON_ANTENNAS, active, rng):
        values = fault(values, scene.antennas(values.device), stream)
    return values


def traced_channels(
    room: Room,
    basis: Subcarriers,
    samples: np.ndarray,
    lateness_s: Tensor,
    active: tuple[str, ...],
    rng: np.random.Generator,
) -> Tensor:
    assert room.paths is not None
    device, antennas = basis.device, room.scene.antennas(basis.device)
    paths = as_tensor(room.paths[samples], device)
    faults = impairments.among(ON_PATHS, active, rng)
    if not room.scene.radio.synchronised:
        # What `restart_clocks` leaves of any offset, give or take its error.
        lateness_s = (
            as_tensor(rng.normal(FREE_CLOCK_PEAK_S, 4e-9, lateness_s.shape), device) - paths[..., :1, 2]
        )
    if faults:  # padding has no delay, and goes last
        paths = paths.take_along_dim(paths[..., 2:3].where(paths[..., 2:3] > 0, 1).argsort(2), 2)
    direction = paths[..., 3:] @ as_tensor(room.scene.rotations, device)
    steering = antennas.steering(direction)
    for fault, stream in faults:
        steering = fault(steering, direction, antennas, stream)
    steering = through_antennas(steering, room.scene, active, rng)
    gain = torch.complex(paths[..., 0], paths[..., 1])
    channels = channels_from_paths(steering, gain, basis.response(paths[..., 2] + lateness_s))
    noise = as_tensor(complex_normal(rng, *channels.shape) * (basis.noise_power / 2) ** 0.5, device)
    return channels.addcmul_(noise, antennas.present[..., None])


def captured_channels(room: Room, basis: Subcarriers, samples: np.ndarray, lateness_s: Tensor) -> Tensor:
    radio, device = room.scene.radio, basis.device
    channels = torch.empty(
        *lateness_s.shape[:2], len(radio.antennas), basis.size, dtype=torch.complex64, device=device
    )
    for start in range(0, len(samples), CAPTURES_AT_ONCE):
        rows = slice(start, start + CAPTURES_AT_ONCE)
        csi = as_tensor(room.csi[samples[rows]], device) / radio.gain_at_one_metre
        csi = csi if radio.synchronised else restart_clocks(radio, csi)
        channels[rows] = basis.project(csi * phasor(-lateness_s[rows, ..., None] * basis.offsets_hz))
    return channels


def observe(
    room: Room,
    basis: Subcarriers,
    rng: np.random.Generator,
    samples: np.ndarray | None = None,
    active: tuple[str, ...] = (),
    turn: np.ndarray | None = None,
) -> Batch:
    """Measure `samples` under the `active` impairments, seen in a frame turned or mirrored by `turn`."""
    samples = np.arange(len(room.positions)) if samples is None else samples
    turn = np.eye(3) if turn is None else turn
    with torch.autocast(basis.device.type, enabled=False):
        channels = measure(room, basis, samples, active, rng)
    if np.linalg.det(turn) < 0:
        channels = room.scene.antennas(basis.device).arranged(channels, np.flipud)
    scene = impairments.misdescribe(room.scene, active, rng)
    origin = scene.bounds.mean(0)
    positions = as_tensor((room.positions[samples] - origin) @ turn.T, basis.device)
    return Batch(scene.moved(origin, turn), channels, positions, origin)


def keep_receivers(batch: Batch, chosen: np.ndarray, samples: np.ndarray | slice = slice(None)) -> Batch:
    channels = batch.channels[samples].index_select(1, as_tensor(chosen, batch.channels.device, np.int64))
    return Batch(batch.scene.with_receivers(chosen), channels, batch.positions[samples], batch.origin)


@dataclass(frozen=True)
class TrainingSet:
    """Every method draws its batches here, so all get the same data and augmentation."""

    rooms: list[Room]
    basis_for: BasisFor
    device: torch.device
    active: tuple[str, ...] = ()

    def draw(self, rng: np.random.Generator, size: int, drop_one: bool | None = None) -> Batch:
        """One room under one of a rectangle's 8 symmetries. Its receivers are shuffled, and one time in
        three one is left out."""
        room = self.rooms[rng.integers(len(self.rooms))].under(self.active)
        turn = rotation_matrix([rng.integers(4) * np.pi / 2, 0, 0]).round() * [1, rng.choice([-1, 1]), 1]
        samples = rng.permutation(len(room.positions))[:size]
        batch = observe(room, self.basis_for(room.scene.radio, self.device), rng, samples, self.active, turn)
        chosen = rng.permutation(len(room.scene.receivers))
        drop_one = rng.uniform() < DROP_ONE_SHARE if drop_one is None else drop_one
        return keep_receivers(batch, chosen[: max(1, len(chosen) - drop_one)])
