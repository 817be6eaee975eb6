"""Estimated rays with a perfect map: `python -m benchmarks.geonr_oracle [CHANFORMER]`.

The oracle is told every ray's virtual anchor, those of moving vehicles too, and misses no ray. Its errors
in the plane are drawn from the Cramér-Rao bound on (x, y, clock offset, heading). It knows nothing of lanes,
which a trained model can use, so it is a yardstick and not a strict limit.
"""

import sys
from pathlib import Path

import numpy as np

from geonr_psw.config import SiteOptions
from geonr_psw.dataset.impairment import ESTIMATED
from geonr_psw.dataset.links import AOA_AZIMUTH, LENGTH
from geonr_psw.dataset.site import Site


def mean_error(rays: np.ndarray) -> float:
    length, azimuth = rays[..., LENGTH].astype(float), rays[..., AOA_AZIMUTH]
    cos, sin, zero = np.cos(azimuth), np.sin(azimuth), 0 * length
    measurements = [
        np.stack([cos, sin, zero + 1, zero], -1) / ESTIMATED.length,
        np.stack([-sin / length, cos / length, zero, zero], -1) / ESTIMATED.departure,
        np.stack([-sin / length, cos / length, zero, zero + 1], -1) / ESTIMATED.arrival,
    ]
    jacobian = np.nan_to_num(np.concatenate(measurements, axis=1))
    prior = np.diag([0, 0, ESTIMATED.clock**-2, ESTIMATED.heading**-2])
    covariance = np.linalg.inv(jacobian.swapaxes(1, 2) @ jacobian + prior)[:, :2, :2]
    draws = np.random.default_rng(0).normal(size=(len(rays), 2, 100))
    return float(np.linalg.norm(np.linalg.cholesky(covariance) @ draws, axis=1).mean())


if __name__ == "__main__":
    sites = {"streets, 2.8 GHz": SiteOptions(band="2.8"), "streets, 60 GHz": SiteOptions(band="60")}
    if len(sys.argv) > 1:
        sites["chanformer"] = SiteOptions(data=Path(sys.argv[1]))
    for name, options in sites.items():
        print(
            f"{name}: mean test error {mean_error(Site(options).observed('test').rays):.2f} m, from ten rays"
        )
