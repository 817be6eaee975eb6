"""GeoNR-PSW+'s network, from rays to fixes."""

import numpy as np
import torch
from tqdm import tqdm

from common.tracking import Motion, track
from common.training.hardware import map_on_cores
from geonr_psw import solver
from geonr_psw.config import TrainConfig
from geonr_psw.dataset.impairments import ROUNDING
from geonr_psw.dataset.links import LENGTH, Links
from geonr_psw.method import Fixes, Method
from geonr_psw.plus.network import PlusNetwork

CHUNK = 256
SMALLEST_SPREAD_M = 0.001  # what rounding leaves of an exact direct ray
PRIOR_WIDENING = 4  # of the network's covariance, as the solver's prior
VEHICLE = Motion(acceleration_m_s2=(3.0, 3.0, 0.1), first_speed_m_s=(15.0, 15.0, 0.5), longest_gap_s=10.0)


class GeoNRPSWPlus(Method):
    consensus_cost: torch.Tensor
    tracked_radius_factor: torch.Tensor

    def __init__(self, config: TrainConfig) -> None:
        super().__init__()
        self.config = config
        self.network = PlusNetwork(config.plus)
        # The solver's outlier cost, or 0 where validation showed that the consensus doesn't help.
        self.register_buffer("consensus_cost", torch.zeros(1))
        self.register_buffer("tracked_radius_factor", torch.ones(1))

    def forward(self, rays: np.ndarray) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Rays (B, R, 7) → each round's position (B, 3) and covariance (B, 3, 3), in the site's scale."""
        scaled = self.tensor(rays).clone()
        scaled[..., LENGTH] /= self.scale.float()
        return self.network(scaled)

    @torch.no_grad()
    def last_round(self, rays: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        return self(rays)[-1]

    def network_gaussians(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions (N, 3) and their covariances (N, 3, 3), in metres."""
        chunks = np.split(rays, range(CHUNK, len(rays), CHUNK))
        results = map_on_cores(self.last_round, chunks, self.origin.device)
        means, covariances = zip(*tqdm(results, "locating", len(chunks), leave=False, unit="batch", delay=5))
        position = self.to_site(torch.cat(means))
        covariance = (torch.cat(covariances) * self.scale**2).cpu().numpy()
        return position, covariance + SMALLEST_SPREAD_M**2 * np.eye(3)

    def gaussians(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        """The same, after the consensus."""
        position, covariance = self.network_gaussians(links.rays)
        if self.consensus_cost.item():
            origin = self.origin.cpu().numpy()
            prior = (position - origin, PRIOR_WIDENING * covariance)
            relative, confirmed, *_ = solver.solve(links.rays, ROUNDING, self.consensus_cost.item(), prior)
            position = origin + relative
            covariance[confirmed] = SMALLEST_SPREAD_M**2 * np.eye(3)
        return position, covariance

    def estimate(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        position, covariance = self.gaussians(links)
        return position, spread_of(covariance)

    def locate(self, links: Links, tracked: bool = False) -> Fixes:
        def along_tracks(heard: Links) -> tuple[np.ndarray, np.ndarray]:
            position, covariance = track(heard.drives(), heard.time_s, *self.gaussians(heard), VEHICLE)
            return position, spread_of(covariance)

        if tracked:
            return self.fill_in(links, along_tracks, self.tracked_radius_factor.item())
        return super().locate(links)


def spread_of(covariance: np.ndarray) -> np.ndarray:
    """(N, 3, 3) → (N,): the root mean square error."""
    return np.sqrt(np.trace(covariance, axis1=-2, axis2=-1))
