"""Captured channels, (samples, receivers, antennas, subcarriers), read a few samples at a time."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

from common.errors import InputError, reading
from glocfm.readers.survey import Survey

MAX_SUBCARRIERS = 8192
# .npz and MATLAB files before v7.3 can only be read whole.
MAX_WHOLE_BYTES = 2e9
AXES = "(samples, receivers, antennas, subcarriers)"
# What the names of the real and of the imaginary part differ in.
PARTS = [("real", "imag"), ("real", "imaginary"), ("re", "im"), ("r", "i"), ("i", "q")]
LISTED_ARRAYS = 6


class CsiFile:
    """Indexed by sample. Reading through the file, not a lasting memory map, keeps memory flat."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "channels"):
            self.parts = open_channels(path)
        self.reversed_axes = is_matlab_hdf5(self.parts[0])
        self.shape = shape_of(self.parts[0])
        if 0 in self.shape:
            raise InputError(f"{path}: shaped {self.shape}, but channels are {AXES}")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, samples: slice | np.ndarray) -> np.ndarray:
        """A slice, or rising sample numbers."""
        with reading(self.path, "channels"):
            parts = open_channels(self.path) if isinstance(self.parts[0], np.memmap) else self.parts
            chunks = [part[..., samples].T if self.reversed_axes else part[samples] for part in parts]
            chunks = [chunks[0][field] for field in chunks[0].dtype.names or ()] or chunks
            return np.array(chunks[0] + 1j * chunks[1] if len(chunks) == 2 else chunks[0])


def open_channels(path: Path) -> list[Any]:
    """One complex array, or the real and the imaginary part."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        arrays = {"an array": np.load(path, mmap_mode="r")}
    elif h5py.is_hdf5(path):
        return open_hdf5(path)
    elif suffix == ".npz":
        arrays = read_npz(path)
    elif suffix == ".mat":
        arrays = read_matlab(path)
    else:
        raise InputError(f"{path}: channels must be a whole .npy, .npz, .mat or HDF5 file")
    return [arrays[name] for name in choose(arrays, path)]


def open_hdf5(path: Path) -> list[h5py.Dataset]:
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        names = choose({name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}, path)
        array = file[names[0]]
        # A compressed chunk may span thousands of samples. Caching one row of chunks unpacks each once.
        axis = -1 if is_matlab_hdf5(array) else 0
        row = array.nbytes * array.chunks[axis] / max(1, array.shape[axis]) if array.compression else 0
    cache = int(np.clip(1.2 * row, 2**23, MAX_WHOLE_BYTES / len(names)))
    file = h5py.File(path, rdcc_nbytes=cache, rdcc_nslots=1_000_003)
    return [file[name] for name in names]


def read_npz(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), path)
    with np.load(path) as members:
        arrays = dict.fromkeys(members, np.array(None))
        for name in members:
            with suppress(ValueError):  # a pickled object stays unread, since loading it can run code
                arrays[name] = members[name]
    return arrays


def read_matlab(path: Path) -> dict[str, np.ndarray]:
    """The variables with four axes or, if there are none, all of them, with structs opened."""
    shapes = {}
    with path.open("rb") as file:
        for name, variable in scipy.io.matlab.varmats_from_mat(file):
            with suppress(TypeError):  # SciPy cannot list an object, such as a string or a datetime
                shapes[name] = scipy.io.whosmat(variable)[0][1]
    shapes.pop("", None)  # the objects' contents
    names = prefer_csi([name for name, shape in shapes.items() if len(shape) == 4]) or list(shapes)
    check_size(sum(16 * np.prod(shapes[name], dtype=float) for name in names), path)
    variables = scipy.io.loadmat(path, variable_names=names)
    return {key: array for name in names for key, array in open_struct(name, variables[name]).items()}


def open_struct(name: str, value: Any) -> dict[str, np.ndarray]:
    value = np.asarray(value)
    if not value.dtype.names or value.size != 1:
        return {name: value}
    fields = (open_struct(f"{name}/{field}", value[field].item()) for field in value.dtype.names)
    return {key: array for arrays in fields for key, array in arrays.items()}


def choose(arrays: dict[str, Any], path: Path) -> list[str]:
    """The name of the channels, or the names of their real and imaginary parts."""
    shaped = {name: array for name, array in arrays.items() if len(shape_of(array)) == 4}
    choices = {name: [name] for name, array in shaped.items() if is_complex(array.dtype)}
    choices |= pairs({name: array.shape for name, array in shaped.items() if array.dtype.kind in "fi"})
    names = prefer_csi(list(choices))
    if len(names) > 1:
        raise InputError(
            f"{path}: {' and '.join(names)} could each be the channels; keep one, or name it csi"
        )
    if not names:
        listed = sorted(
            (name for name in arrays if not name.startswith("#")), key=lambda n: -len(shape_of(arrays[n]))
        )
        found = [f"{name} {shape_of(arrays[name])} of {arrays[name].dtype.name}" for name in listed]
        raise InputError(
            f"{path}: holds {', '.join(found[:LISTED_ARRAYS]) or 'no arrays'}; channels must be complex, "
            f"or two arrays named like H_re and H_im, and the axes are {AXES}"
        )
    return choices[names[0]]


def pairs(shapes: dict[str, tuple[int, ...]]) -> dict[str, list[str]]:
    """Arrays of one shape that are named as a real and an imaginary part, under what their names share."""
    names, found = {name.lower(): name for name in shapes}, {}
    for name in names:
        for real, imaginary in PARTS:
            for match in re.finditer(real, name):
                before, after = name[: match.start()], name[match.end() :]
                other = names.get(before + imaginary + after)
                if other and shapes[other] == shapes[names[name]]:
                    found[(before + after).strip("_/") or name] = [names[name], other]
    return found


def prefer_csi(names: list[str]) -> list[str]:
    """Those named csi, at the top if possible, or else all."""
    named = [name for name in names if name.lower().rpartition("/")[2] == "csi"]
    return [name for name in named if "/" not in name] or named or names


def is_complex(dtype: np.dtype) -> bool:
    return dtype.kind == "c" or tuple(field.lower() for field in dtype.names or ()) in PARTS


def is_matlab_hdf5(array: Any) -> bool:
    """MATLAB v7.3 stores the axes in reverse."""
    return "MATLAB_class" in getattr(array, "attrs", ())


def shape_of(array: Any) -> tuple[int, ...]:
    return (array.shape or ())[:: -1 if is_matlab_hdf5(array) else 1]


def check_size(size: float, path: Path) -> None:
    if size > MAX_WHOLE_BYTES:
        raise InputError(f"{path}: over the 2 GB limit of this format; save it as .npy or HDF5")


def check_shape(shape: tuple[int, ...], survey: Survey, source: Path | str) -> None:
    expected = (len(survey.receivers), survey.slots)
    listed = survey.subcarrier_offsets_hz
    if len(shape) != 4 or tuple(shape[1:3]) != expected or (listed and len(listed) != shape[3]):
        wanted = f"(samples, {expected[0]}, {expected[1]}, {len(listed) if listed else 'subcarriers'})"
        raise InputError(
            f"{source}: shaped {shape}, but the receivers file calls for {wanted}; the axes are {AXES}"
        )
    if shape[3] > MAX_SUBCARRIERS:
        raise InputError(f"{source}: {shape[3]} subcarriers are more than the limit of {MAX_SUBCARRIERS}")
