"""The geometric solver. It knows the station's pose and the errors' sizes, but no map.

Where the heading is unknown it tries many, as snapshot radio SLAM does (Kaltiokallio and others, 2024).
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from baselines.outdoor.base import Baseline
from baselines.outdoor.config import BaselineConfig
from geonr_psw import solver
from geonr_psw.dataset.impairments import ESTIMATED, ROUNDING
from geonr_psw.dataset.links import (
    AOA_AZIMUTH,
    AOD_AZIMUTH,
    LENGTH,
    Links,
    are_exact,
    first_arrivals,
    turn_departures,
    without_offsets,
)
from geonr_psw.dataset.splits import Splits
from geonr_psw.method import choose

OUTLIER_COSTS = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
HEADINGS, HEADING_TUNING_LINKS = 24, 200
DIRECT_BONUS = 1.0  # in outliers, for the heading under which the first ray is direct


class Geometry(Baseline):
    name = "Geometry"
    outlier_cost: torch.Tensor

    def __init__(self, config: BaselineConfig) -> None:
        super().__init__()
        splits = Splits(config)
        self.station, (self.free_clock, self.free_heading) = splits.station, splits.free_offsets
        self.usual_range = np.median(np.linalg.norm(splits.training.position - splits.transmitter, axis=1))
        # A grid of headings is too coarse for exact rays' tolerances.
        noise = ROUNDING if are_exact(splits.validation.rays).all() and not self.free_heading else ESTIMATED
        self.noise = replace(noise, clock=self.usual_range) if self.free_clock else noise
        self.register_buffer("outlier_cost", torch.ones(1))

    def estimate(self, links: Links) -> tuple[np.ndarray, np.ndarray]:
        rays, outlier_cost = turn_departures(links.rays, self.station.rotation), self.outlier_cost.item()
        first, none = first_arrivals(rays), np.zeros(len(rays))
        clock = (first[:, LENGTH] - self.usual_range) * self.free_clock
        headings = none[None]
        if self.free_heading:
            turns = np.linspace(0, 2 * np.pi, HEADINGS, endpoint=False)[:, None]
            headings = first[:, AOA_AZIMUTH] - first[:, AOD_AZIMUTH] - np.pi + turns
        tried = [
            solver.solve(without_offsets(rays, clock, turn), self.noise, outlier_cost) for turn in headings
        ]
        best = (
            np.argmin([each.cost - DIRECT_BONUS * outlier_cost * each.confirmed for each in tried], 0),
            np.arange(len(rays)),
        )
        found = solver.Solution(*(np.stack(field)[best] for field in zip(*tried)))
        if self.free_clock or self.free_heading:  # the solver is linear about no offsets
            rays = without_offsets(rays, clock + found.clock, headings[best] + found.heading)
            found = solver.solve(rays, self.noise, outlier_cost)
        return found.position + self.origin.cpu().numpy(), np.ones(len(links))

    def prepare(self, splits: Splits) -> dict[str, Any]:
        self.set_frame(splits, origin=splits.transmitter)
        links = splits.validation[:: 1 + self.free_heading * len(splits.validation) // HEADING_TUNING_LINKS]

        def errors() -> np.ndarray:
            return np.linalg.norm(self.estimate(links)[0] - links.position, axis=1)

        return {"tuned": {"outlier_cost": choose(self.outlier_cost, OUTLIER_COSTS, errors)}}
