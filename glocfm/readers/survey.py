"""`receivers.yaml`: the radio and the receivers' poses."""

import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import cast

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from common.config import from_dict
from common.errors import InputError
from common.files.text import read_yaml
from common.geometry import rotation_matrix
from glocfm.dataset.radio import Array, Radio, filled_slots

MAX_BYTES = 1_000_000
LARGEST_GAIN_DB = 100


@dataclass(frozen=True)
class Pose:
    position: tuple[float, float, float]
    yaw_pitch_roll_deg: tuple[float, float, float]
    # What each antenna does to its channel, which is divided out.
    antenna_phases_deg: tuple[float, ...] | None = None
    antenna_gains_db: tuple[float, ...] | None = None
    array: Array | None = None  # instead of the file's

    @staticmethod
    def of(position: np.ndarray, rotation: np.ndarray, gains: np.ndarray | None = None) -> "Pose":
        """Rounded for people to read. `gains` are complex."""
        with warnings.catch_warnings(action="ignore"):  # looking straight down, yaw and roll are one angle
            angles = Rotation.from_matrix(rotation).as_euler("ZYX", degrees=True)
        antennas = [] if gains is None else [np.angle(gains, deg=True), 20 * np.log10(np.abs(gains))]
        parts = [position.round(4), angles.round(3), *(values.astype(float).round(2) for values in antennas)]
        return Pose(*(tuple(values.tolist()) for values in parts))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Survey:
    carrier_hz: float
    bandwidth_hz: float
    array: Array | None = field(default=None, kw_only=True)
    receivers: tuple[Pose, ...]
    subcarrier_offsets_hz: tuple[float, ...] | None = None
    synchronised: bool = True
    ceiling_height: float | None = None  # metres; raises the walls of a 2D plan
    survey_error_m: float | None = None  # what errors in this file add to a fix, as a root mean square

    def __post_init__(self) -> None:
        offsets = np.array(self.subcarrier_offsets_hz or [0.0])
        if not self.receivers:
            raise InputError("no receivers are listed")
        for number, pose in enumerate(self.receivers, 1):
            if pose.array is None and self.array is None:
                raise InputError(f"array is missing, and receiver {number} has none of its own")
        spacings = [array.spacing_wavelengths for array in self.arrays]
        if not all(np.isfinite(x).all() for x in (self.positions, self.angles, offsets, spacings)):
            raise InputError("a position, angle, spacing or subcarrier offset is not a finite number")
        if not (1e8 < self.carrier_hz < 1e12 and 1e5 < self.bandwidth_hz < self.carrier_hz):
            raise InputError(
                f"carrier_hz {self.carrier_hz:g} and bandwidth_hz {self.bandwidth_hz:g} must be in Hz"
            )
        for number, (pose, array) in enumerate(zip(self.receivers, self.arrays), 1):
            if min(array.rows, array.cols, array.spacing_wavelengths) <= 0:
                raise InputError("an array's rows, cols and spacing must be positive")
            antennas = len(array)
            for key, limit in (("antenna_phases_deg", np.inf), ("antenna_gains_db", LARGEST_GAIN_DB)):
                values = getattr(pose, key)
                if values is not None and not (len(values) == antennas and (np.abs(values) < limit).all()):
                    raise InputError(
                        f"receiver {number}'s {key} must be {antennas} numbers within ±{limit:g}"
                    )
        if not 0 <= (self.survey_error_m or 0) < np.inf:
            raise InputError("survey_error_m must be a distance in metres")
        if self.subcarrier_offsets_hz is not None:
            if len(np.unique(offsets)) < len(offsets):
                raise InputError("subcarrier_offsets_hz lists a subcarrier twice")
            if (
                not 0.05 * self.bandwidth_hz
                < np.ptp(offsets)
                <= np.abs(offsets).max() * 2
                <= 2.01 * self.bandwidth_hz
            ):
                raise InputError("subcarrier_offsets_hz must be in Hz from the carrier, within the bandwidth")

    @property
    def positions(self) -> np.ndarray:
        return np.array([pose.position for pose in self.receivers])

    @property
    def angles(self) -> np.ndarray:
        return np.radians([pose.yaw_pitch_roll_deg for pose in self.receivers])

    @property
    def rotations(self) -> np.ndarray:
        return rotation_matrix(self.angles)

    @property
    def antenna_gains(self) -> np.ndarray:
        """(receivers, slots), complex. Spare slots have 1."""
        gains = np.ones((len(self.receivers), self.slots), np.complex64)
        for row, pose, array in zip(gains, self.receivers, self.arrays):
            row[: len(array)] *= np.exp(1j * np.radians(pose.antenna_phases_deg or 0))
            row[: len(array)] *= 10 ** (np.array(pose.antenna_gains_db or 0) / 20)
        return gains

    @property
    def arrays(self) -> list[Array]:
        return [cast(Array, self.array if pose.array is None else pose.array) for pose in self.receivers]

    @property
    def slots(self) -> int:
        """The length of the channels' axis of antennas."""
        return max(map(len, self.arrays))

    def by_receiver(self, values: np.ndarray) -> list[np.ndarray]:
        """(receivers, slots) → each receiver's values for its own antennas."""
        return [row[: len(array)] for row, array in zip(values, self.arrays)]

    def without_spare_slots(self, csi: np.ndarray) -> np.ndarray:
        """Channels (S, R, slots, K) with zeros wherever a receiver has no antenna, whatever was there."""
        present = filled_slots(self.arrays, self.slots)
        return csi if present.all() else np.where(present[..., None], csi, 0)

    def as_yaml(self) -> str:
        values = asdict(self, dict_factory=lambda pairs: {key: x for key, x in pairs if x is not None})
        return yaml.safe_dump(values, default_flow_style=None, sort_keys=False, width=120)

    def radio(self, subcarriers: int) -> Radio:
        array, offsets = max(self.arrays, key=len), self.subcarrier_offsets_hz
        count = subcarriers if offsets is None else len(offsets)
        sizes = (array.rows, array.cols, array.spacing_wavelengths)
        return Radio(self.carrier_hz, self.bandwidth_hz, *sizes, count, offsets, self.synchronised)


def without_gains(csi: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Channels (S, R, antennas, K) as ideal antennas would have given them."""
    with np.errstate(invalid="ignore"):  # a value that is not finite stays so
        return csi if (gains == 1).all() else csi / gains[..., None]


def read_survey(path: Path) -> Survey:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of 1 MB")
    return from_dict(Survey, read_yaml(path), path)
