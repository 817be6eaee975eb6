"""Labelled rooms of a user's own: a folder each, with scene.*, receivers.yaml, csi.npy and positions.csv."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from common.cli import say
from common.errors import InputError
from common.files.hashes import digest, visible
from common.files.spreadsheets import numbers, read_columns
from glocfm.dataset.rooms import CAPTURES_AT_ONCE, Room
from glocfm.dataset.scene import Scene
from glocfm.dataset.subcarriers import fill_holes
from glocfm.readers.csi_files import CsiFile, check_shape
from glocfm.readers.scans import build_scene, outside, read_surfaces, scene_files
from glocfm.readers.survey import Survey, read_survey, without_gains

NAME = "captures"
MAX_BYTES = 8e9
OVER_THE_LIMIT = "labelled channels are over the limit of 8 GB"
# Smaller rooms are read whole, so that thousands of them don't keep their files open.
STREAMED_FROM_BYTES = 50e6


def read_filled(file: CsiFile, rows: np.ndarray | slice, survey: Survey) -> tuple[np.ndarray, np.ndarray]:
    return fill_holes(survey.without_spare_slots(file[rows]), survey.radio(file.shape[3]).offsets_hz)


@dataclass(frozen=True)
class Measured:
    """Some samples of a file, with narrow holes filled, on the subcarriers that are in use."""

    file: CsiFile
    samples: np.ndarray
    used: np.ndarray
    survey: Survey

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        samples = self.samples[rows]
        csi = np.empty((len(samples), *self.file.shape[1:3], self.used.sum()), np.complex64)
        for first in range(0, len(samples), CAPTURES_AT_ONCE):
            part = slice(first, first + CAPTURES_AT_ONCE)
            csi[part] = read_filled(self.file, samples[part], self.survey)[0][..., self.used]
        return without_gains(csi, self.survey.antenna_gains)

    def take(self, rows: np.ndarray, axis: int) -> "Measured":
        return replace(self, samples=self.samples[rows])


def room_folders(data: Path) -> list[Path]:
    if not data.is_dir():
        raise InputError(f"{data}: no such folder")
    if any(file.stem.lower() == "receivers" for file in data.iterdir()):
        return [data]
    folders = [folder for folder in visible(data.iterdir()) if folder.is_dir()]
    return [folder for folder in folders if folder.name != "__MACOSX" and folder.suffix != ".unfinished"]


def holds(data: Path) -> bool:
    return bool(room_folders(data))


def room_files(folder: Path) -> list[Path]:
    """The scene, receivers, channels and positions."""
    files = []
    for stem in ("scene", "receivers", "csi", "positions"):
        found = [
            file for file in visible(folder.iterdir()) if file.stem.lower() == stem and file.suffix != ".mtl"
        ]
        if len(found) != 1:
            raise InputError(f"{folder}: needs one file named {stem}.*, but has {len(found)}")
        files += found
    return files


def fingerprint(data: Path, with_meshes: bool = True) -> str:
    """Up to 0.3.0 it left out the meshes that a Sionna scene refers to."""
    parts: list[str | Path] = []
    for folder in room_folders(data):
        files = room_files(folder)
        parts += [folder.name, *files, *(scene_files(files[0])[1:] if with_meshes else ())]
    return digest(*parts)


def read_labels(path: Path, count: int, scene: Scene) -> np.ndarray:
    """(count, 3), in the order of the `sample` column if there is one."""
    table = read_columns(path, ["x", "y", "z"])
    if len(table) != count:
        raise InputError(f"{path}: {len(table)} rows for the {count} samples of the room's channels")
    if "sample" in table:
        order = pd.to_numeric(table["sample"], errors="coerce")
        table = table.iloc[order.argsort()] if sorted(order - order.min()) == list(range(count)) else table
    return positions_in(table, scene, path)


def positions_in(table: pd.DataFrame, scene: Scene, path: Path) -> np.ndarray:
    if "radius90" in table:
        raise InputError(
            f"{path}: has a radius90 column, so it holds glocfm.locate's estimates and not labels"
        )
    positions = numbers(table, ["x", "y", "z"], path)
    if (astray := outside(positions, scene.bounds)).any():
        raise InputError(f"{path}: line {table.index[astray.argmax()]} is outside the room (metres, z up)")
    return positions


def find_measured(csi: CsiFile, survey: Survey) -> Measured:
    """The subcarriers that most links have, and the samples in which every link has them."""
    starts = range(0, len(csi), CAPTURES_AT_ONCE)
    whole = np.concatenate(
        [read_filled(csi, slice(first, first + CAPTURES_AT_ONCE), survey)[1] for first in starts]
    )
    used = 2 * whole.sum((0, 1)) > whole.any(-1).sum()
    complete = whole[..., used].all((1, 2)) & used.any()
    if not complete.any():
        raise InputError(f"{csi.path}: no sample has a finite, non-zero channel at every receiver")
    if not complete.all():
        say(
            f"{csi.path}: leaving out {(~complete).sum()} samples that lack a link, such as {complete.argmin()}"
        )
    return Measured(csi, np.flatnonzero(complete), used, survey)


def read_room(folder: Path) -> Room:
    scene_path, survey_path, csi_path, positions_path = room_files(folder)
    survey, csi = read_survey(survey_path), CsiFile(csi_path)
    check_shape(csi.shape, survey, csi_path)
    size = 8 * math.prod(csi.shape)  # a compressed file may be far smaller
    if size > MAX_BYTES:
        raise InputError(f"{csi_path}: {OVER_THE_LIMIT}")
    surfaces = read_surfaces(scene_path, survey.carrier_hz, survey.ceiling_height)
    scene = build_scene(surfaces, survey, csi.shape[3], scene_path)
    positions = read_labels(positions_path, len(csi), scene)
    measured = find_measured(csi, survey)
    return Room(
        folder.resolve().name,
        replace(scene, radio=scene.radio.with_subcarriers(measured.used)),
        positions[measured.samples],
        csi=measured if size >= STREAMED_FROM_BYTES else measured[:],
        numbers=measured.samples,
        labels_hash=digest(sorted(positions.round(3).tolist())),
    )


def read(data: Path) -> Iterator[Room]:
    folders = room_folders(data)
    if sum(room_files(folder)[2].stat().st_size for folder in folders) > MAX_BYTES:
        raise InputError(f"{data}: {OVER_THE_LIMIT}")
    return map(read_room, tqdm(folders, "reading", unit="room", leave=False, delay=5))
