"""`stations.yaml`: the carrier, the stations, and where receivers go."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from common.config import from_dict
from common.errors import InputError
from common.files.text import read_yaml
from geonr_psw.config import MAX_STATIONS

MAX_BYTES = 1_000_000
Rectangle = tuple[float, float, float, float]  # the least x and y, then the greatest


@dataclass(frozen=True)
class Station:
    position: tuple[float, float, float]
    name: str = ""
    yaw_pitch_roll_deg: tuple[float, float, float] = (0, 0, 0)
    """Of its array, if departure angles are reported in the array's frame."""


@dataclass(frozen=True)
class Deployment:
    carrier_hz: float
    stations: tuple[Station, ...]
    area: tuple[Rectangle, ...] = ()
    heights: tuple[float, ...] = (1.5,)
    """Above the ground, in metres. Each is as likely as the others."""
    material: str = "concrete"
    """Of a mesh, and of any ground that is added."""

    def __post_init__(self) -> None:
        if not 1e8 < self.carrier_hz < 1e12:
            raise InputError(f"carrier_hz is {self.carrier_hz:g}; it must be in Hz, such as 3.5e9")
        if not 1 <= len(self.stations) <= MAX_STATIONS or len(set(self.names)) < len(self.names):
            raise InputError(f"stations must list 1 to {MAX_STATIONS} stations, each with its own name")
        poses = [[*station.position, *station.yaw_pitch_roll_deg] for station in self.stations]
        if not all(np.isfinite(values).all() for values in (poses, self.area, self.heights)):
            raise InputError("a position, angle, area or height is not a finite number")
        if any(west >= east or south >= north for west, south, east, north in self.area):
            raise InputError("an area is [least x, least y, greatest x, greatest y]")
        if min(self.heights, default=0) <= 0:
            raise InputError("heights are in metres above the ground, and must be positive")

    @property
    def names(self) -> list[str]:
        return [station.name.strip() or str(number) for number, station in enumerate(self.stations, 1)]


def read_deployment(path: Path) -> Deployment:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of 1 MB")
    values = read_yaml(path)
    for key, value in values.items() if isinstance(values, dict) else ():
        # One rectangle or one height needs no list round it.
        if str(key).lower() == "area" and isinstance(value, list) and value and isinstance(value[0], str):
            values[key] = [value]
        if str(key).lower() == "heights" and isinstance(value, str):
            values[key] = [value]
    return from_dict(Deployment, values, path)
