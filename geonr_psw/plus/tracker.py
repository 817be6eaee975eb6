"""A causal constant-velocity Kalman tracker, which fuses single fixes by their covariances."""

import numpy as np
from filterpy.common import Q_discrete_white_noise
from filterpy.kalman import KalmanFilter

from common.errors import InputError
from geonr_psw.dataset.links import Links
from geonr_psw.locator import Fixes
from geonr_psw.plus.locator import PlusLocator, spread_of

ACCELERATION = np.array([3.0, 3.0, 0.1])  # m/s², east, north and up
FIRST_SPEED = np.array([15.0, 15.0, 0.5])  # m/s
GATE = 11.3  # χ² with three degrees of freedom, at 99%
LONGEST_GAP_S = 10.0


def track(links: Links, position: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Filtered positions and covariances. Links without a track or a time keep their single fix."""
    position, covariance = position.copy(), covariance.copy()
    for drive in links.drives():
        kalman, then = KalmanFilter(dim_x=6, dim_z=3), -np.inf
        kalman.H = np.eye(3, 6)
        for link in drive:
            seconds, then = links.time_s[link] - then, links.time_s[link]
            if seconds > LONGEST_GAP_S:
                kalman.x, kalman.P = np.r_[position[link], 0, 0, 0], np.diag(np.r_[0, 0, 0, FIRST_SPEED**2])
                kalman.P[:3, :3] = covariance[link]
                continue
            process = np.kron(Q_discrete_white_noise(2, seconds), np.diag(ACCELERATION**2))
            kalman.predict(F=np.eye(6) + seconds * np.eye(6, k=3), Q=process)
            innovation = position[link] - kalman.x[:3]
            surprise = innovation @ np.linalg.solve(kalman.P[:3, :3] + covariance[link], innovation)
            # Either the fix or the track is wrong. Doubting both lets the next fixes decide.
            doubt = max(1.0, surprise / GATE)
            kalman.P = kalman.P * doubt
            kalman.update(position[link], R=covariance[link] * doubt)
            position[link], covariance[link] = kalman.x[:3], kalman.P[:3, :3]
    return position, covariance


def locate_tracked(locator: PlusLocator, links: Links) -> Fixes:
    def estimate(heard: Links) -> tuple[np.ndarray, np.ndarray]:
        position, covariance = track(heard, *locator.gaussians(heard))
        return position, spread_of(covariance)

    return locator.fill_in(links, estimate, locator.tracked_radius_factor.item())


def score(locator: PlusLocator, links: Links, condition: dict[str, str]) -> tuple[Links, Fixes]:
    if condition["tracking"] != "on" or not links.drives():
        raise InputError("--score takes tracking=on, for links that have a track and a time")
    return links, locate_tracked(locator, links)
