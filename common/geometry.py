"""Frames and directions, in Sionna's conventions. Metres, seconds and radians."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

SPEED_OF_LIGHT = 299_792_458.0


def rotation_matrix(yaw_pitch_roll: ArrayLike) -> np.ndarray:
    """Rz·Ry·Rx, (..., 3) → (..., 3, 3). Its columns are the local axes, so positive pitch looks down."""
    return Rotation.from_euler("ZYX", np.asarray(yaw_pitch_roll, dtype=float)).as_matrix()


def unit_vector(zenith: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    """(...), (...) → (..., 3)."""
    across = np.sin(zenith)
    return np.stack([across * np.cos(azimuth), across * np.sin(azimuth), np.cos(zenith)], axis=-1)


def zenith_azimuth(direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `unit_vector`, for vectors of any length. Azimuth runs from −π to π."""
    x, y, z = np.moveaxis(direction, -1, 0)
    return np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
