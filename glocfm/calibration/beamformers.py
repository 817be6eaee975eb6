"""The textbook ways to locate by directions alone, which need no clock. GLocFM+ is compared with them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from glocfm.calibration.directions import beams_at, grid_over
from glocfm.dataset.channels import squared_magnitude
from glocfm.dataset.radio import Radio
from glocfm.dataset.scene import Scene, as_tensor
from glocfm.method import Fixes
from glocfm.plus.band import Band, band_of

MOST_POINTS, COARSE_SOURCES = 8000, 3
FIRST_MOVE_M, MOVES, SHRINK = 0.25, 12, 0.72  # of the local search
SAMPLES_AT_ONCE = 8


@dataclass(frozen=True)
class Beamformer:
    """Bartlett's beams, summed as the log-likelihood −log(1 − share of the power in the beam).

    With `sources`, MUSIC: the covariance is replaced by its signal subspace, which makes 1 − share the
    denominator of the pseudo-spectrum.
    """

    sources: int | None = None
    takes_mixed_arrays = True

    def basis(self, radio: Radio, device: torch.device) -> Band:
        return band_of(radio, device)

    def prepare(self, scene: Scene) -> Scene:
        return scene

    def __call__(self, scene: Scene, channels: Tensor, *known_height: Tensor) -> Fixes:
        power, vectors = torch.linalg.eigh(channels @ channels.mH)
        if self.sources:
            rows = vectors[..., -self.sources :].mT  # (S, R, sources, A)
        else:
            rows = (vectors * (power.clamp(min=0) / power.sum(-1, keepdim=True)).sqrt()[..., None, :]).mT

        def likelihood(rows: Tensor, beams: Tensor) -> Tensor:
            return -(1.001 - squared_magnitude(rows @ beams).sum(-2)).log().sum(1)

        grid, bounds = (
            grid_over(scene.bounds, channels.device, MOST_POINTS),
            as_tensor(scene.bounds, channels.device),
        )
        beams = beams_at(scene, grid)
        scores = torch.cat(
            [likelihood(part, beams) for part in rows[:, :, -COARSE_SOURCES:].split(SAMPLES_AT_ONCE)]
        )
        for height in known_height:
            gap = (grid[:, 2] - height[:, None]).abs()
            scores[gap > gap.amin(1, keepdim=True) + 1e-3] = -torch.inf
        position = grid[scores.argmax(1)]
        moves = torch.cartesian_prod(*[torch.arange(-1.0, 2, device=grid.device)] * 3) * FIRST_MOVE_M
        for move in range(MOVES):
            points = (position[:, None] + SHRINK**move * moves).clamp(*bounds)
            for height in known_height:
                points[..., 2] = height[:, None]
            best = likelihood(rows, beams_at(scene, points)).argmax(1)
            position = points[torch.arange(len(points)), best]
        return Fixes(position)
