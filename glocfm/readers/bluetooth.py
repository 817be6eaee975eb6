"""Measured Bluetooth packets, as github.com/Jennyee1/Indoor-3d-Direct-Positioning has them (Yi Jin, MIT licence).

Ceiling anchors, each a dual-polarised 4×4 array, hear a tag at surveyed points. A packet covers one channel and
has a phase of its own, so the channels that are made of them hold directions and no time of flight.
"""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from common.errors import InputError, reading
from common.files.hashes import digest
from common.geometry import SPEED_OF_LIGHT
from glocfm.dataset.boxes import box_mesh
from glocfm.dataset.radio import Array
from glocfm.dataset.rooms import Room
from glocfm.readers.scans import build_scene
from glocfm.readers.survey import Pose, Survey

NAME = "bluetooth"
# For each room: its table of points, the axis that the survey mirrors, and where, for anchors and for points.
ROOMS = {"BreakRoom": ("Tearoom", 1, 2.547, 2.531), "AnterRoom": ("Anterroom", 0, 13.589, 13.589)}
SKIPPED_NUMBERS = {"AnterRoom": (49, 50, 54, 55)}  # in the files' names, but not in the table of points
CORRIDOR_Y_M = 8.0  # one outline holds both rooms, on either side of this
CEILING_M = 2.78  # not surveyed: just above the anchors
CARRIER_HZ, BANDWIDTH_HZ, SIDE, SPACING_M = 2441e6, 80e6, 4, 0.036
OFFSETS_HZ = np.delete(np.arange(2404e6, 2480e6, 2e6), 11) - CARRIER_HZ  # 2,426 MHz is for advertising
# A packet: reference values 1 µs apart, then slots that visit each antenna's two polarisations, and repeat.
VALUES, REFERENCE, SLOT_US, PORTS, CYCLE = 82, 8, 2, 32, 33
SAMPLES_A_POINT = 10


def packet_files(data: Path, room: str = "*") -> list[Path]:
    return sorted(data.glob(f"data/{room}/IQ_P*_*.json"))


def root_of(data: Path) -> Path:
    """An unpacked archive has one more folder around it."""
    return next((folder for folder in sorted(data.glob("*/")) if packet_files(folder)), data)


def holds(data: Path) -> bool:
    return bool(packet_files(root_of(data)))


def fingerprint(data: Path) -> str:
    return digest(*packet_files(root_of(data)), read_settings(root_of(data)))


def read_settings(data: Path) -> str:
    paths = [
        data / "settings" / f"{name}.m" for name in ("BS_TrueValues", "Points_TrueValue", "TrueValuePlot_3D")
    ]
    for path in (path for path in paths if not path.is_file()):
        raise InputError(f"{path}: no such file; give the whole download")
    return "\n".join(path.read_text(errors="replace") for path in paths)


def matrix(settings: str, name: str) -> np.ndarray:
    """A MATLAB matrix whose entries are numbers, or sums of them."""
    body = re.findall(rf"^{name} *= *\[(.*?)\]", re.sub("%.*", "", settings), re.MULTILINE | re.DOTALL)[0]
    rows = [row.split(",") for row in body.split(";") if re.search(r"\d", row)]
    return np.array([[sum(map(float, re.findall(r"-?\d[\d.]*", cell))) for cell in row] for row in rows])


def mirrored(points: np.ndarray, axis: int, about: float) -> np.ndarray:
    return np.where(np.arange(3) == axis, 2 * about - points, points)


def pose_of(corners: np.ndarray) -> Pose:
    """An array that looks down, with the third corner at its lower right."""
    up, left = corners[3] - corners[2], corners[1] - corners[2]
    rotation = Rotation.align_vectors([left, up], [[0, 1, 0], [0, 0, 1]])[0]
    return Pose.of(corners.mean(0), rotation.as_matrix())


def strongest(rows: np.ndarray) -> np.ndarray:
    """The unit vector that the rows of a matrix are most nearly multiples of."""
    return np.linalg.eigh(rows.T @ rows.conj())[1][:, -1]


def read_link(path: Path) -> np.ndarray:
    """(SAMPLES_A_POINT, antennas, channels). Each channel's packets are shared out in order of time."""
    with reading(path, "Bluetooth packets"):
        packets = [json.loads(text) for text in re.findall(r"\{[^{}]*\}", path.read_text())]
        packets = [packet for packet in packets if len(packet.get("samples", ())) == 2 * VALUES]
        channel = np.array([packet["channel"] for packet in packets])
        if not np.isin(np.arange(len(OFFSETS_HZ)), channel).all():
            raise InputError(f"{path}: lacks a whole packet on one of the {len(OFFSETS_HZ)} channels")
        values = np.array([packet["samples"] for packet in packets]).reshape(-1, VALUES, 2) @ [1, -1j]

    # The tone turns all the while. The reference gives its rate roughly, and the repeated slots exactly.
    slots, cycle_us = values[:, REFERENCE:], CYCLE * SLOT_US
    rate = np.angle((values[:, 1:REFERENCE] * values[:, : REFERENCE - 1].conj()).sum())
    repeat = (slots[:, CYCLE:] * slots[:, :-CYCLE].conj()).sum(1, keepdims=True)
    rate = rate + np.angle(repeat * np.exp(-1j * rate * cycle_us)) / cycle_us
    slots = slots * np.exp(-1j * rate * SLOT_US * np.arange(slots.shape[1]))
    ports = (slots[:, :PORTS] + slots[:, CYCLE : CYCLE + PORTS]).reshape(-1, SIDE, SIDE, 2)
    ports = ports[:, :, ::-1].reshape(len(slots), -1, 2)  # the switch goes up each column
    ports /= np.linalg.norm(ports, axis=(1, 2), keepdims=True) + 1e-9
    antennas = ports @ strongest(ports.reshape(-1, 2)).conj()  # in the polarisation that the tag favours

    samples = np.empty((SAMPLES_A_POINT, len(OFFSETS_HZ), SIDE**2), complex)
    for number in range(len(OFFSETS_HZ)):
        heard = antennas[channel == number]
        edges = np.arange(SAMPLES_A_POINT + 1) * len(heard) // SAMPLES_A_POINT
        samples[:, number] = [strongest(heard[a : max(a + 1, b)]) for a, b in pairwise(edges)]
    # With each channel in phase with what they all share, that adds up as one arrival.
    return np.array(
        [(rows * np.exp(-1j * np.angle(rows @ strongest(rows).conj()))[:, None]).T for rows in samples]
    )


def point_rows(room: str, numbers: list[int]) -> np.ndarray:
    """The rows of a room's table of points, for the numbers in its files' names."""
    return np.array(numbers) - 1 - np.searchsorted(SKIPPED_NUMBERS.get(room, ()), numbers)


def read_room(data: Path, name: str) -> Room:
    table, axis, anchor_mirror, point_mirror = ROOMS[name]
    settings, folder = read_settings(data), data / "data" / name
    with reading(data / "settings", f"the survey of {name}"):
        points, anchors = zip(*(file.stem.split("_")[1:] for file in packet_files(data, name)))
        numbers = sorted({int(point[1:]) for point in points})
        listed = {key: n for key, n in re.findall(r"'([\w-]+)'; *% anchor (\d+)", settings) if key in anchors}
        poses = [
            pose_of(mirrored(matrix(settings, f"Sta{n}_ori"), axis, anchor_mirror)) for n in listed.values()
        ]
        positions = mirrored(matrix(settings, f"Points_{table}_o"), axis, point_mirror)[
            point_rows(name, numbers)
        ]
        outline = matrix(settings, "Scene")
    outline = outline[(outline[:, 1] > CORRIDOR_Y_M) == (positions[0, 1] > CORRIDOR_Y_M)]
    array = Array(SIDE, SIDE, SPACING_M * CARRIER_HZ / SPEED_OF_LIGHT)
    survey = Survey(CARRIER_HZ, BANDWIDTH_HZ, tuple(poses), tuple(OFFSETS_HZ.tolist()), False, array=array)
    scene = build_scene(
        box_mesh((*outline.min(0), 0, *outline.max(0), CEILING_M)), survey, len(OFFSETS_HZ), folder
    )
    csi = [
        np.stack([read_link(folder / f"IQ_P{number}_{anchor}.json") for anchor in listed], 1)
        for number in tqdm(numbers, f"reading {name}", unit="point", leave=False, delay=5)
    ]
    channels = (np.concatenate(csi) * scene.radio.gain_at_one_metre).astype(np.complex64)
    positions, key = positions.repeat(SAMPLES_A_POINT, 0), digest(positions.round(3).tolist())
    return Room(name, scene, positions, csi=channels, numbers=np.arange(len(positions)), labels_hash=key)


def read(data: Path) -> Iterator[Room]:
    return (read_room(root_of(data), name) for name in ROOMS if packet_files(root_of(data), name))
