"""The one form in which every dataset is held."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from common.errors import InputError
from common.geometry import SPEED_OF_LIGHT, unit_vector, zenith_azimuth
from geonr_psw.config import MAX_RAYS

# A ray's fields: dBm, the time of arrival as a length in metres, four angles in radians, and a 0/1 flag.
# Angles are in the global frame, and arrival points back along the ray.
POWER, LENGTH, AOD_ZENITH, AOD_AZIMUTH, AOA_ZENITH, AOA_AZIMUTH, LOS = range(7)
FIELD_NAMES = ("power", "delay", "aod_zenith", "aod_azimuth", "aoa_zenith", "aoa_azimuth", "los")
AZIMUTHS, ZENITHS = [AOD_AZIMUTH, AOA_AZIMUTH], [AOD_ZENITH, AOA_ZENITH]
LONGEST_PATH_M = 30_000.0
NO_POWER_DBM = -999.0
NO_DELAY_S = (-1.0, np.inf)  # Sionna marks an unused path with −1
LINKS_FOR_A_TREND = 20
SAME_SLOPE_RAD, MOSTLY_TRACED = 2e-4, 0.9
LEAST_PATH_LOSS_DB = 40.0  # free space, over 1 m at 2.4 GHz


@dataclass(frozen=True)
class Links:
    """N links, each of one receiver at one time. Every array's first axis is the link."""

    rays: np.ndarray
    """(N, rays, 7), strongest first, padded with NaN."""
    position: np.ndarray
    """(N, 3) in metres; NaN where unknown."""
    name: np.ndarray
    track: np.ndarray
    """The name of the drive, or empty."""
    time_s: np.ndarray
    """NaN where the links have no order."""
    split: np.ndarray
    los: np.ndarray
    """1 or 0, or -1 where unknown. Only reports read it."""
    band_ghz: float | None = None
    transmitter: tuple[float, float, float] | None = None
    from_map: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    """Which links were traced in a map of the site, and so differ from what a receiver would find there."""
    stations: tuple[str, ...] = ()
    """Their names, if the data has any."""
    by_station: tuple[np.ndarray, ...] = ()
    """With several stations, each one's rays. `rays` then only shows which links any of them heard."""

    def __post_init__(self) -> None:
        if not len(self.from_map):
            object.__setattr__(self, "from_map", np.zeros(len(self), bool))

    def __len__(self) -> int:
        return len(self.rays)

    def __getitem__(self, index: Any) -> "Links":
        chosen = {name: values[index] for name, values in self.arrays().items()}
        return replace(self, **chosen, by_station=tuple(rays[index] for rays in self.by_station))

    def arrays(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def with_stations(self, rays: dict[str, np.ndarray]) -> "Links":
        first, *others = rays.values()
        for other in others:
            first = np.where(np.isfinite(first[:, :1, :1]), first, other)
        return replace(self, rays=first, stations=tuple(rays), by_station=tuple(rays.values()) * bool(others))

    def at(self, stations: Sequence[str]) -> "Links":
        """The same links as these stations heard them. One that the data lacks heard nothing."""
        known = dict(zip(self.stations, self.by_station or [self.rays]))
        return self.with_stations(
            {name: known[name] if name in known else np.nan * self.rays for name in stations}
        )

    def with_rays(self, change: Callable[[np.ndarray], np.ndarray]) -> "Links":
        if self.by_station:
            return self.with_stations(dict(zip(self.stations, map(change, self.by_station))))
        return replace(self, rays=change(self.rays))

    def followed_by(self, other: "Links") -> "Links":
        """Both must have the same stations, and room for as many rays."""
        joined: dict[str, Any] = {
            name: np.concatenate([x, getattr(other, name)]) for name, x in self.arrays().items()
        }
        by_station = tuple(map(np.concatenate, zip(self.by_station, other.by_station)))
        return replace(self, **joined, by_station=by_station)

    @property
    def heard(self) -> np.ndarray:
        """Which links have a ray."""
        return np.isfinite(self.rays[:, 0, POWER])

    def drives(self) -> list[np.ndarray]:
        """The indices of each track's timed links, in time order."""
        timed = np.flatnonzero((self.track != "") & np.isfinite(self.time_s) & self.heard)
        order = timed[np.lexsort((self.time_s[timed], self.track[timed]))]
        starts = np.flatnonzero(self.track[order][1:] != self.track[order][:-1]) + 1
        return np.split(order, starts) if len(order) else []

    def groups(self) -> np.ndarray:
        """Labels that dependent links share: the track, or else a square a sixteenth of the site wide."""
        if (self.track != "").all():
            return self.track
        corner = self.position[:, :2].min(0)
        side = max(np.ptp(self.position[:, :2], axis=0).max() / 16, 1e-6)
        return (((self.position[:, :2] - corner) // side).astype(int) @ [100, 1]).astype(str)


def wrap(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def directions(rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors of departure and of arrival, (..., 3) each."""
    return (
        unit_vector(rays[..., AOD_ZENITH], rays[..., AOD_AZIMUTH]),
        unit_vector(rays[..., AOA_ZENITH], rays[..., AOA_AZIMUTH]),
    )


def without_offsets(rays: np.ndarray, clock: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Each link's clock in metres and its heading, (N,) each, taken out of its rays."""
    rays = rays.copy()
    rays[..., LENGTH] -= clock[:, None]
    rays[..., AOA_AZIMUTH] = wrap(rays[..., AOA_AZIMUTH] - heading[:, None])
    return rays


def turn_departures(rays: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    if np.array_equal(rotation, np.eye(3)):
        return rays
    rays = rays.copy()
    rays[..., AOD_ZENITH], rays[..., AOD_AZIMUTH] = zenith_azimuth(directions(rays)[0] @ rotation.T)
    return rays


def look_traced(rays: np.ndarray) -> np.ndarray:
    """(N,): whether a link's rays are free of noise. Walls and the ground keep a ray's slope exactly."""
    slopes = np.abs(rays[..., ZENITHS] - np.pi / 2)
    kept = (np.abs(slopes[..., 0] - slopes[..., 1]) < SAME_SLOPE_RAD).sum(1)
    return (kept >= np.isfinite(rays[..., POWER]).sum(1).clip(1, 2)) & (not are_level(rays))


def are_exact(rays: np.ndarray) -> np.ndarray:
    """(N,). A few traced links don't look it, as when their only rays come over a roof."""
    traced = look_traced(rays)
    return traced | (traced.mean() > MOSTLY_TRACED)


def are_level(rays: np.ndarray) -> bool:
    """Whether no ray has a slope, as in a 2D table."""
    return not (np.abs(rays[..., ZENITHS] - np.pi / 2) > 1e-6).any()


def levelled(rays: np.ndarray) -> np.ndarray:
    rays = rays.copy()
    rays[..., ZENITHS] = 0 * rays[..., ZENITHS] + np.pi / 2
    return rays


def first_arrivals(rays: np.ndarray) -> np.ndarray:
    """(N, rays, 7) → (N, 7), or NaN for a link without rays."""
    return rays[np.arange(len(rays)), np.nan_to_num(rays[..., LENGTH], nan=np.inf).argmin(1)]


def have_relative_delays(rays: np.ndarray) -> bool:
    """Whether there are links, all with rays, and each one's first ray has no delay."""
    return len(rays) > 0 and not first_arrivals(rays)[:, LENGTH].any()


def strongest_first(rays: np.ndarray, count: int) -> np.ndarray:
    """(N, any number, 7) → (N, count, 7)."""
    order = np.argsort(-rays[..., POWER], axis=1, kind="stable")[:, :count]
    kept = rays[np.arange(len(rays))[:, None], order]
    return np.pad(kept, ((0, 0), (0, count - kept.shape[1]), (0, 0)), constant_values=np.nan)


def is_padding(values: np.ndarray) -> np.ndarray:
    """Which rows (..., 6 or more) in dBm, seconds and degrees only fill a link up to a fixed number of rays.

    A power and a delay of 0 prove nothing, since both may be relative to the first ray's. But a filler such
    as 0 or 9999 also makes departure and arrival the same, which the first ray's never are.
    """
    power, delay = values[..., POWER], values[..., LENGTH]
    same_angles = (values[..., AOD_ZENITH:AOA_ZENITH] == values[..., AOA_ZENITH:LOS]).all(-1)
    filled = same_angles & ((delay <= 0) | (delay == power))
    return filled | (power <= NO_POWER_DBM) | np.isin(delay, NO_DELAY_S)


def look_like_losses(rays: np.ndarray) -> bool:
    """Whether positive powers rise with delay within links or, if too few links can show that, are all large."""
    power, delay = (np.ma.masked_invalid(rays[..., column]) for column in (POWER, LENGTH))
    if (power.count(axis=1) > 1).sum() < LINKS_FOR_A_TREND:
        return bool(power.min() > LEAST_PATH_LOSS_DB)
    return bool((power * (delay - delay.mean(axis=1, keepdims=True))).sum() > 0)


def from_file_units(values: np.ndarray, source: Path) -> np.ndarray:
    """Check rays (N, any number, 7) in dBm, seconds and degrees, and convert them to (N, MAX_RAYS, 7)."""
    rays = np.array(values, dtype=np.float64)
    rays[..., LOS] = rays[..., LOS] == 1
    present = np.isfinite(rays).all(-1) & ~is_padding(rays)
    rays[~present] = np.nan
    given = rays[present]
    if (np.abs(given[:, LENGTH]) > LONGEST_PATH_M / SPEED_OF_LIGHT).any():
        largest = np.abs(given[:, LENGTH]).max()
        raise InputError(f"{source}: a time of arrival is {largest:g}; times must be in seconds, up to 1e-4")
    if (np.abs(given[:, ZENITHS] - 90) > 90).any() or (np.abs(given[:, AZIMUTHS]) > 720).any():
        raise InputError(f"{source}: zenith angles must run from 0 (up) to 180 degrees, and azimuths to ±360")
    if len(given) and given[:, ZENITHS].max() <= np.pi + 1e-3:
        raise InputError(
            f"{source}: every zenith angle is below 3.15; angles must be in degrees, not radians"
        )
    if len(given) > 5 and np.abs(given[:, AZIMUTHS]).max() <= 2 * np.pi + 1e-3:
        raise InputError(f"{source}: every azimuth is below 6.29; angles must be in degrees, not radians")
    if len(given) > 1 and given[:, POWER].min() >= 0 and given[:, POWER].max() < 1:
        raise InputError(f"{source}: every power is between 0 and 1; powers must be in dBm, not watts")
    if len(given) and given[:, POWER].min() >= 0 and look_like_losses(rays):
        raise InputError(
            f"{source}: the powers are positive, like path losses; change their sign to give dBm"
        )
    return from_traced(rays)


def from_traced(values: np.ndarray) -> np.ndarray:
    """The same without the checks, which a few rays can fail by chance."""
    rays = np.asarray(values, dtype=np.float64).copy()
    rays[..., LENGTH] *= SPEED_OF_LIGHT
    rays[..., ZENITHS] = np.radians(rays[..., ZENITHS])
    rays[..., AZIMUTHS] = wrap(np.radians(rays[..., AZIMUTHS]))
    return strongest_first(rays.astype(np.float32), MAX_RAYS)
