"""What every outdoor method has in common: links in, fixes out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from common import metrics
from geonr_psw.dataset.links import LENGTH, Links
from geonr_psw.dataset.splits import Splits


@dataclass(frozen=True)
class Fixes:
    position: np.ndarray
    """(N, 3) in metres."""
    radius90: np.ndarray
    """(N,): the distance within which the truth lay nine times in ten on validation data."""


class Method(nn.Module):
    """A subclass implements `estimate`. Networks work relative to `origin`, so UTM loses no precision."""

    origin: torch.Tensor
    scale: torch.Tensor
    centre: torch.Tensor
    reach: torch.Tensor
    radius_factor: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, size in (("origin", 3), ("scale", 1), ("centre", 3), ("reach", 2), ("radius_factor", 1)):
            self.register_buffer(name, torch.ones(size, dtype=torch.float64))

    def estimate(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """For links that have a ray: positions (N, 3), and spreads (N,) proportional to the likely error."""
        raise NotImplementedError

    def set_frame(self, splits: Splits, origin: np.ndarray | None = None) -> None:
        """Take the frame from the training links. `reach` is the range of their shortest paths."""
        position = splits.training.position
        self.centre[:] = torch.from_numpy(position.mean(0))
        self.origin[:] = self.centre if origin is None else torch.from_numpy(origin)
        self.scale[:] = float(np.sqrt(position.var(0).sum())) + 1e-3
        shortest = np.nanmin(splits.training.rays[..., LENGTH], axis=1)
        self.reach[:] = torch.tensor([shortest.min(), shortest.max()])

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.origin.device, non_blocking=True)

    def to_local(self, position: np.ndarray) -> torch.Tensor:
        return ((self.tensor(position) - self.origin) / self.scale).float()

    def to_site(self, local: torch.Tensor) -> np.ndarray:
        return (local.detach().double() * self.scale + self.origin).cpu().numpy()

    def locate(self, links: Links) -> Fixes:
        return self.fill_in(links, self.estimate, self.radius_factor.item())

    @torch.no_grad()
    def fill_in(self, links: Links, estimate: Callable[[Links], tuple], factor: float) -> Fixes:
        """A link without rays gets the training mean, and a radius as wide as the site."""
        position = np.tile(self.centre.cpu().numpy(), (len(links), 1))
        radius = np.full(len(links), 2 * self.scale.item())
        if links.heard.any():
            position[links.heard], spread = estimate(links[links.heard])
            radius[links.heard] = spread * factor
        return Fixes(position, radius)

    def validate(self, splits: Splits) -> dict[str, float]:
        return metrics.error_summary(self.validation_errors(splits)[0])

    @torch.no_grad()
    def validation_errors(self, splits: Splits) -> tuple[np.ndarray, np.ndarray]:
        position, spread = self.estimate(splits.validation)
        return np.linalg.norm(position - splits.validation.position, axis=1), spread

    def tune(self, splits: Splits, setting: torch.Tensor, choices: Sequence[float]) -> float:
        """Leave in the buffer `setting` the choice with the lowest mean validation error, and return it."""
        return choose(setting, choices, lambda: self.validation_errors(splits)[0])

    def calibrate_radius(self, splits: Splits) -> None:
        error, spread = self.validation_errors(splits)
        self.radius_factor[:] = metrics.radius_factor(error / spread)


def choose(setting: torch.Tensor, choices: Iterable[float], errors: Callable[[], np.ndarray]) -> float:
    """Leave in `setting` the choice under which `errors()` has the lowest mean, and return it."""

    def mean_error(choice: float) -> float:
        setting[:] = choice
        return errors().mean()

    setting[:] = best = min(choices, key=mean_error)
    return best
