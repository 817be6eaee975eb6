"""What a method is told about a room."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from torch import Tensor

from glocfm.dataset.arrays import Antennas, antennas_of
from glocfm.dataset.mesh import Mesh
from glocfm.dataset.radio import Array, Radio


@dataclass(frozen=True)
class Scene:
    radio: Radio
    receivers: np.ndarray  # (R, 3)
    rotations: np.ndarray  # (R, 3, 3); columns are the array's axes
    cloud: np.ndarray  # (P, 11) as `sample_cloud` gives it, farthest first. No method reads the last column.
    mesh: Mesh | None = None  # for Wi-GATr and for drawing
    mixed_arrays: tuple[Array, ...] = ()  # each receiver's, if they differ. The radio then has the largest.

    @cached_property
    def bounds(self) -> np.ndarray:
        coordinates = np.ascontiguousarray(self.cloud[:, :3].T)
        return np.stack([coordinates.min(1), coordinates.max(1)])

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.mixed_arrays or (self.radio.array,) * len(self.receivers)

    def antennas(self, device: torch.device) -> Antennas:
        return antennas_of(self.arrays, len(self.radio.array), device)

    def with_arrays(self, arrays: Sequence[Array]) -> "Scene":
        mixed = tuple(arrays) if len(set(arrays)) > 1 else ()
        return replace(self, radio=self.radio.with_array(max(arrays, key=len)), mixed_arrays=mixed)

    def with_receivers(self, chosen: np.ndarray) -> "Scene":
        mixed = self.mixed_arrays and tuple(self.mixed_arrays[number] for number in chosen)
        return replace(
            self, receivers=self.receivers[chosen], rotations=self.rotations[chosen], mixed_arrays=mixed
        )

    def with_poses_changed(self, move: np.ndarray, turn: np.ndarray) -> "Scene":
        """Both are (R, 3) in the room's frame: metres, and rotation vectors in radians."""
        rotations = Rotation.from_rotvec(turn).as_matrix() @ self.rotations
        return replace(self, receivers=self.receivers + move, rotations=rotations)

    def with_free_clocks(self) -> "Scene":
        return replace(self, radio=replace(self.radio, synchronised=False))

    def moved(self, origin: np.ndarray, turn: np.ndarray) -> "Scene":
        """The scene in the frame x ↦ turn·(x − origin), where `turn` is orthogonal and keeps z.

        A mirror also reverses each array's y axis, so the channels' columns must be reversed with it.
        """
        handedness = round(np.linalg.det(turn))
        points, normals = (self.cloud[:, :3] - origin) @ turn.T, self.cloud[:, 3:6] @ turn.T
        mesh = self.mesh and replace(
            self.mesh, triangles=(self.mesh.triangles[:, ::handedness] - origin) @ turn.T
        )
        return Scene(
            self.radio,
            (self.receivers - origin) @ turn.T,
            turn @ self.rotations * [1, handedness, 1],
            np.hstack([points, normals, self.cloud[:, 6:]]),
            mesh,
            self.mixed_arrays,
        )


def as_tensor(array: ArrayLike, device: torch.device, kind: type | None = None) -> Tensor:
    """A single-precision copy, unless `kind` says otherwise. Sending it doesn't wait for a GPU's queue."""
    kind = kind or (np.complex64 if np.iscomplexobj(array) else np.float32)
    tensor = torch.from_numpy(np.array(array, dtype=kind, order="C"))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def candidate_grid(bounds: Tensor, cells: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The centres (M, 3) of equal cells that fill the bounds, and their spacing."""
    spacing = (bounds[1] - bounds[0]) / as_tensor(cells, bounds.device)
    steps = torch.cartesian_prod(*(torch.arange(count, device=bounds.device) for count in cells))
    return bounds[0] + (steps + 0.5) * spacing, spacing
