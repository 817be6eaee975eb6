"""The candidate grid, and what the model works out once for a room and its receivers."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from glocfm.dataset.scene import as_tensor
from glocfm.model.spectra import AngularBasis


@dataclass(frozen=True)
class Site:
    candidates: Tensor  # (M, 3)
    spacing: Tensor  # (3,)
    receivers: Tensor  # (R, 3)
    rotations: Tensor  # (R, 3, 3)
    spectra: Tensor  # (R, M, taps × angles), of unit length
    delay_profile: Tensor  # (R, M, taps), summing to one
    angles: AngularBasis


def candidate_grid(bounds: Tensor, cells: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The centres (M, 3) of equal cells that fill the bounds, and their spacing."""
    spacing = (bounds[1] - bounds[0]) / as_tensor(cells, bounds.device)
    steps = torch.cartesian_prod(*(torch.arange(count, device=bounds.device) for count in cells))
    return bounds[0] + (steps + 0.5) * spacing, spacing
