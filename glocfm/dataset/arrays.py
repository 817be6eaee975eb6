"""The arrays of a room's receivers, which may differ.

Channels have A slots for each receiver. Its own antennas come first, and any spare slots hold zeros.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from glocfm.dataset.channels import phasor
from glocfm.dataset.radio import Array, filled_slots

# From the numbers of an array's antennas, (cols, rows), to those that are wanted in its first slots.
Arrangement = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Antennas:
    arrays: tuple[Array, ...]
    positions: Tensor  # (R, A, 2): local y and z in wavelengths
    present: Tensor  # (R, A): 1, or 0 in a spare slot

    def turns(self, direction: Tensor) -> Tensor:
        """Each antenna's phase for unit vectors in its array's frame, (..., R, K, 3) → (..., R, K, A)."""
        if len(set(self.arrays)) == 1:  # one matrix product is faster than many
            return direction[..., 1:] @ self.positions[0].T
        return direction[..., 1:] @ self.positions.mT

    def steering(self, direction: Tensor) -> Tensor:
        steering = phasor(self.turns(direction))
        return steering.mul_(self.present[:, None]) if self.has_spare_slots else steering

    @property
    def has_spare_slots(self) -> bool:
        return min(map(len, self.arrays)) < self.present.shape[1]

    def arranged(self, values: Tensor, arrange: Arrangement) -> Tensor:
        """(S, R, A, ...) → (S, R, A', ...), where A' is the most antennas that any array keeps."""
        orders = [arrange(np.arange(len(array)).reshape(array.cols, -1)).ravel() for array in self.arrays]
        slots = (
            values.shape[2]
            if list(map(len, orders)) == list(map(len, self.arrays))
            else max(map(len, orders))
        )
        index = np.array([np.pad(order, (0, slots - len(order)), constant_values=-1) for order in orders])
        values = values[:, np.arange(len(index))[:, None], index]
        values[:, torch.from_numpy(index < 0)] = 0
        return values

    def opposite(self, values: Tensor) -> Tensor:
        """(S, R, A, ...): the values of the antennas on the other side of each array's centre."""
        return self.arranged(values, np.flip) if self.has_spare_slots else values.flip(2)


@lru_cache(maxsize=256)
def antennas_of(arrays: tuple[Array, ...], slots: int, device: torch.device) -> Antennas:
    positions = np.array([np.pad(array.antennas, [(0, slots - len(array)), (0, 0)]) for array in arrays])
    present = filled_slots(arrays, slots)
    return Antennas(
        arrays, *(torch.tensor(x, dtype=torch.float32, device=device) for x in (positions, present))
    )
