"""Starting points: the published cosine score (Eq. 15), on spectra predicted from mirror images."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from glocfm.config import PlusConfig
from glocfm.dataset.radio import Array, Radio
from glocfm.dataset.scene import Scene, as_tensor, candidate_grid
from glocfm.dataset.spectra import AngularBasis, angular_basis, unit_length
from glocfm.plus.band import SEARCH_TAP_M, SEARCH_TAPS, Band
from glocfm.plus.images import ImagePaths, Images, look_from
from glocfm.plus.panels import UPRIGHT, Panels

SPACING_M, WIDER_SPACING_M = 0.4, 0.6  # in the room, and when the search goes beyond it
MOST_CANDIDATES = 5000
LARGEST_SIDE = 4  # a larger array's beams would slip between the candidates
RIVAL_MARGIN = 0.15  # in mean cosine
SPARE_TAPS = 3  # beyond the room's diagonal
DARK_SHARE = 0.01  # of an unobstructed path's spectrum: a much weaker prediction scores near 0
RULED_OUT = -1.0  # below any cosine


def wall_aligned_axes(panels: Panels) -> np.ndarray:
    """Rows: horizontal axes along the largest wall, then z."""
    walls = panels.axes[np.abs(panels.axes[:, 0, 2]) < UPRIGHT, 0]
    heading = np.arctan2(walls[0, 1], walls[0, 0]) if len(walls) else 0.0
    cos, sin = np.cos(heading), np.sin(heading)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


@dataclass(frozen=True)
class Kind:
    """The receivers that have one kind of array."""

    array: Array
    receivers: list[int] | slice
    angles: AngularBasis


def receivers_by_array(scene: Scene) -> dict[Array, list[int] | slice]:
    arrays = scene.mixed_arrays
    mixed: dict[Array, list[int] | slice] = {
        kind: [n for n, x in enumerate(arrays) if x == kind] for kind in arrays
    }
    return mixed or {scene.radio.array: slice(None)}


class Search:
    def __init__(
        self,
        scene: Scene,
        panels: Panels,
        images: Images,
        band: Band,
        config: PlusConfig,
        most_candidates: int,
        around_m: float = 0.0,
    ) -> None:
        """`around_m` takes the search that far beyond the walls."""
        device, axes = band.device, wall_aligned_axes(panels)
        aligned = axes @ scene.cloud[:, :3].T
        bounds = np.stack([aligned.min(1), aligned.max(1)]) + np.outer([-1, 1], [around_m, around_m, 0])
        size = bounds[1] - bounds[0]
        spacing = max(WIDER_SPACING_M if around_m else SPACING_M, (size.prod() / most_candidates) ** (1 / 3))
        self.cells = np.maximum(1, (size / spacing).round()).astype(int).tolist()
        self.axes, self.bounds = as_tensor(axes, device), as_tensor(bounds, device)
        self.candidates = candidate_grid(self.bounds, self.cells)[0] @ self.axes  # (M, 3)

        self.band = band
        self.kinds = [
            Kind(array, receivers, angular_basis(Radio().with_array(array.corner(LARGEST_SIDE)), device))
            for array, receivers in receivers_by_array(scene).items()
        ]
        self.taps = min(SEARCH_TAPS, round(float(np.linalg.norm(size)) / SEARCH_TAP_M) + SPARE_TAPS)
        # Small chunks stay in a CPU's cache.
        chunks = self.candidates.split(128 if device.type == "cpu" else MOST_CANDIDATES)
        traced = [images.trace(points, config.paths, config.shadows) for points in chunks]
        self.spectra = torch.cat(
            [torch.cat([self.predict(kind, *pair) for kind in self.kinds], 1) for pair in zip(chunks, traced)]
        )
        self.paths = ImagePaths.join(traced)

    def predict(self, kind: Kind, points: Tensor, paths: ImagePaths) -> Tensor:
        """Each receiver's spectrum, of about unit length: (points, R × taps × angles). Free clocks leave one tap."""
        paths = paths[:, kind.receivers]
        length, _, direction = look_from(paths, points)
        pattern = kind.angles.beam_pattern(direction)  # (points, R, K, angles)
        timed = self.band.radio.synchronised
        profile = self.band.tap_power(length, self.taps) if timed else torch.ones_like(length)[..., None]
        spectra = ((paths.log_power.exp()[..., None] * profile).mT @ pattern).flatten(-2)
        # A point that nothing reaches, such as one inside a wall, must not score as if it had line of sight.
        unobstructed = profile[..., 0, :].norm(dim=-1) * pattern[..., 0, :].norm(dim=-1) / length[..., 0] ** 2
        return (spectra / (spectra.norm(dim=-1) + DARK_SHARE * unobstructed)[..., None]).flatten(1)

    def cosines(self, channels: Tensor) -> Tensor:
        """(S, R, antennas, bins) → (S, M), the mean over receivers."""
        observed = torch.cat([self.observe(kind, channels[:, kind.receivers]) for kind in self.kinds], 1)
        return observed @ self.spectra.T / channels.shape[1]

    def observe(self, kind: Kind, channels: Tensor) -> Tensor:
        grid = channels[:, :, : len(kind.array)].unflatten(2, (kind.array.cols, kind.array.rows))
        channels = grid[:, :, :LARGEST_SIDE, :LARGEST_SIDE].flatten(2, 3)
        if self.band.radio.synchronised:
            observed = kind.angles.spectrum((channels @ self.band.to_taps[:, : self.taps]).mT)
        else:
            observed = kind.angles.spectrum(channels.mT).sum(-2, keepdim=True)
        return unit_length(observed).flatten(1)

    def at_height(self, cosines: Tensor, height: Tensor) -> Tensor:
        """Rule out all but the layer of candidates nearest to each sample's known z."""
        gap = (self.candidates[:, 2] - height[:, None]).abs()
        return cosines.masked_fill(gap > gap.amin(1, keepdim=True) + 1e-3, RULED_OUT)

    def peaks(self, cosines: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The best local maxima (S, count), and which of them come close enough to the best to be tried."""
        volume = cosines.view(-1, *self.cells)
        highest = F.pad(volume, [1] * 6, value=RULED_OUT)
        for axis, size in enumerate(self.cells, 1):  # a 3×3×3 maximum filter, one axis at a time
            below, here, above = (highest.narrow(axis, shift, size) for shift in range(3))
            highest = torch.maximum(torch.maximum(below, here), above)
        values, indices = torch.where(volume >= highest, volume, RULED_OUT).flatten(1).topk(count)
        return indices, values >= values[:, :1] - RIVAL_MARGIN

    def beyond_walls_m(self, points: Tensor) -> Tensor:
        """(N, 3) → (N,), negative inside."""
        aligned = points @ self.axes.T
        return torch.maximum(self.bounds[0] - aligned, aligned - self.bounds[1])[:, :2].amax(1)

    def confine(self, points: Tensor) -> Tensor:
        """The nearest points (N, 3) within the room's bounds."""
        return (points @ self.axes.T).clamp(*self.bounds) @ self.axes
