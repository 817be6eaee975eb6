"""The array and the band. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from common.errors import InputError
from common.geometry import SPEED_OF_LIGHT


@dataclass(frozen=True)
class Array:
    rows: int
    cols: int
    spacing_wavelengths: float = 0.5

    def __len__(self) -> int:
        return self.rows * self.cols

    @property
    def antennas(self) -> np.ndarray:
        """(antennas, 2): local y and z in wavelengths. Index = column × rows + row, with rows from +z down."""
        column, row = np.divmod(np.arange(len(self)), self.rows)
        steps = np.stack([column - (self.cols - 1) / 2, (self.rows - 1) / 2 - row], axis=1)
        return steps * self.spacing_wavelengths

    def corner(self, side: int) -> "Array":
        return replace(self, rows=min(self.rows, side), cols=min(self.cols, side))


def filled_slots(arrays: Sequence[Array], slots: int) -> np.ndarray:
    """(receivers, slots): where each receiver has an antenna."""
    return np.arange(slots) < np.array([[len(array)] for array in arrays])


@dataclass(frozen=True)
class Radio:
    carrier_hz: float = 3.5e9
    bandwidth_hz: float = 80e6
    rows: int = 4
    cols: int = 4
    spacing_wavelengths: float = 0.5
    subcarriers: int = 1024
    listed_offsets_hz: tuple[float, ...] | None = None
    synchronised: bool = True

    def __post_init__(self) -> None:
        if min(self.rows, self.cols, self.bandwidth_hz) <= 0:
            raise InputError("an array's size and the bandwidth must be positive")

    @property
    def offsets_hz(self) -> np.ndarray:
        """Each subcarrier's distance from the carrier."""
        if self.listed_offsets_hz is not None:
            return np.array(self.listed_offsets_hz)
        return (np.arange(self.subcarriers) - self.subcarriers // 2) * self.bandwidth_hz / self.subcarriers

    def with_subcarriers(self, used: np.ndarray) -> "Radio":
        """`used` is a mask."""
        if used.all():
            return self
        return replace(
            self, subcarriers=int(used.sum()), listed_offsets_hz=tuple(self.offsets_hz[used].tolist())
        )

    @property
    def array(self) -> Array:
        return Array(self.rows, self.cols, self.spacing_wavelengths)

    def with_array(self, array: Array) -> "Radio":
        return replace(self, **vars(array))

    @property
    def antennas(self) -> np.ndarray:
        return self.array.antennas

    @property
    def gain_at_one_metre(self) -> float:
        """The free-space amplitude, λ/4π. Methods receive their channels in this unit."""
        return SPEED_OF_LIGHT / self.carrier_hz / (4 * np.pi)
