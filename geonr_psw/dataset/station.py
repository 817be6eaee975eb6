"""What labelled links reveal about a station: where it is, how its array is turned, and how noisy its rays are."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from common.geometry import rotation_matrix, zenith_azimuth
from geonr_psw.dataset.impairments import ESTIMATED, Noise
from geonr_psw.dataset.links import (
    AOA_AZIMUTH,
    AOA_ZENITH,
    AOD_AZIMUTH,
    AOD_ZENITH,
    LENGTH,
    LOS,
    Links,
    are_level,
    directions,
    first_arrivals,
    have_relative_delays,
    turn_departures,
    wrap,
)

SAMPLE, RESECTED, TRIPLES, REWEIGHTINGS = 2000, 400, 500, 10
BEARING_RAD = np.radians(3)  # within which a departure points at its receiver
FINEST_RAD = 1e-3
SIMPLER_FIT = 0.8  # a simpler account of the station stands if it explains this share as many
FEWEST_DIRECT = 5
FREE_CLOCK_M, FREE_CLOCK_SHARE = 2 * ESTIMATED.clock, 0.25  # the median offset, and its share of the distance
FREE_HEADING_RAD = 2 * ESTIMATED.heading


@dataclass(frozen=True)
class Station:
    position: np.ndarray
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    """From the frame of the departure angles to the site's."""

    def residual(self, departure: np.ndarray, position: np.ndarray) -> np.ndarray:
        """(M, 3): each departure (M, 3), less the direction to its receiver."""
        towards = position - self.position
        return departure @ self.rotation.T - towards / (np.linalg.norm(towards, axis=1, keepdims=True) + 1e-9)

    def misfit(self, departure: np.ndarray, position: np.ndarray) -> np.ndarray:
        """(M,), in radians."""
        return np.linalg.norm(self.residual(departure, position), axis=1)

    def explains(self, departure: np.ndarray, position: np.ndarray, scatter: float = BEARING_RAD) -> float:
        """About how many of these rays are direct."""
        return float(np.exp(-((self.misfit(departure, position) / scatter) ** 2)).sum())

    @property
    def turn_deg(self) -> float:
        return float(np.degrees(np.arctan2(self.rotation[1, 0], self.rotation[0, 0])))


def likely_direct(links: Links) -> tuple[np.ndarray, np.ndarray]:
    """Rays (M, 7) that may be direct, with their links' positions: flagged ones, or else first arrivals."""
    links = links[links.heard]
    link, ray = np.nonzero(links.rays[..., LOS] == 1)
    if len(link) < 3:
        link, ray = np.arange(len(links)), np.nanargmin(links.rays[..., LENGTH], axis=1)
    every = max(1, len(link) // SAMPLE)
    return links.rays[link, ray][::every].astype(float), links.position[link][::every]


def densest(points: np.ndarray, share: float) -> tuple[np.ndarray, float]:
    """The point that has this share of all the points closest round it, and within what distance."""
    distances = KDTree(points).query(points, [max(1, int(share * len(points)))])[0]
    return points[distances.argmin()], distances.min()


def meeting_point(rays: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Of direct rays that are followed back from their receivers. It needs their times of flight."""
    departure, length = directions(rays)[0], rays[:, LENGTH, None]
    guesses = position - length * departure
    start, _ = densest(guesses, 0.1)

    def misfit(shift: np.ndarray) -> np.ndarray:
        """In radians. A clock offset moves a guess along its ray, so that part counts for little."""
        error = guesses - start - shift
        along = (error * departure).sum(-1, keepdims=True) * departure
        return np.linalg.norm(error - 0.9 * along, axis=-1) / np.maximum(length[:, 0], 10.0)

    shift = np.zeros(3)
    for _ in range(3):
        scale = max(np.quantile(misfit(shift), 0.25), 1e-6)
        shift = least_squares(misfit, shift, loss="cauchy", f_scale=scale).x
    return start + shift


def resect(rays: np.ndarray, position: np.ndarray) -> Station:
    """From departure angles alone, whatever the array's turn. Any three direct rays decide both.

    In complex numbers, a station at X whose array is turned by t sends along θ if Im(e^(−iθ)·w·(p − X)) = 0,
    where w = e^(−it). That is linear in w and w·X.
    """
    rng, centre = np.random.default_rng(0), position.mean(0)
    some = rng.permutation(len(rays))[:RESECTED]
    back, ground = np.exp(-1j * rays[some, AOD_AZIMUTH]), (position[some] - centre) @ [1, 1j, 0]
    equations = np.stack([(back * ground).imag, (back * ground).real, -back.imag, -back.real], -1)
    triples = rng.integers(len(some), size=(TRIPLES, 3))
    solutions = np.linalg.svd(equations[triples])[2][:, -1]
    sites = (solutions[:, 2:] @ [1, 1j]) / (solutions[:, :2] @ [1, 1j] + 1e-12)
    turns = np.angle(back * (ground - sites[:, None]))  # (TRIPLES, rays)
    turn = turns[np.arange(TRIPLES), triples[:, 0]]
    direct = np.abs(wrap(turns - turn[:, None])) < BEARING_RAD
    best = direct.sum(1).argmax()
    heights = position[some, 2] - np.abs(ground - sites[best]) / np.tan(rays[some, AOD_ZENITH] + 1e-9)
    start = [centre[0] + sites[best].real, centre[1] + sites[best].imag, np.median(heights[direct[best]])]
    return adjust(Station(np.array(start), rotation_matrix([turn[best], 0, 0])), rays, position, turning=True)


def scatter_of(misfit: np.ndarray) -> float:
    """The angle within which the direct rays lie, if a good part of these are direct."""
    return float(np.clip(3 * np.quantile(misfit, 0.25), FINEST_RAD, BEARING_RAD))


def adjust(station: Station, rays: np.ndarray, position: np.ndarray, turning: bool) -> Station:
    """The robust least-squares fit of the departure angles, from a start nearby."""
    departure, axes = directions(rays)[0], turning * np.array([not are_level(rays)] * 2 + [True])

    def moved(change: np.ndarray) -> Station:
        turn = Rotation.from_rotvec(axes * change[3:] / 100).as_matrix()  # about as costly as a metre
        return Station(station.position + change[:3], turn @ station.rotation)

    def weighted(change: np.ndarray) -> np.ndarray:
        return (weight[:, None] * moved(change).residual(departure, position)).ravel()

    change, scale = np.zeros(6), BEARING_RAD
    for _ in range(REWEIGHTINGS):
        misfit = moved(change).misfit(departure, position)
        weight = 1 / (1 + (misfit / scale) ** 2)
        change = least_squares(weighted, change, max_nfev=3).x
        scale = scatter_of(misfit)
    return moved(change)


def find_station(links: Links) -> Station:
    """The simplest account that explains the direct rays: by their lengths, by their angles, or with a turn."""
    if links.transmitter is not None:
        return Station(np.array(links.transmitter))
    rays, position = likely_direct(links)
    position = position if not are_level(rays) else position * [1, 1, 0] + [0, 0, position[:, 2].mean()]
    turned = resect(rays, position)
    unturned = adjust(replace(turned, rotation=np.eye(3)), rays, position, turning=False)
    accounts = [Station(meeting_point(rays, position)), unturned, turned]
    departure = directions(rays)[0]
    scatter = scatter_of(turned.misfit(departure, position))
    explained = np.array([station.explains(departure, position, scatter) for station in accounts])
    enough = SIMPLER_FIT * explained.max() * (explained.max() >= FEWEST_DIRECT)
    return accounts[np.argmax(explained >= enough)]


def offsets_if_direct(links: Links, station: Station) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each link's clock in metres and heading if its first ray is direct, and whether that looks so. (N,) each."""
    first, away = (
        turn_departures(first_arrivals(links.rays), station.rotation),
        links.position - station.position,
    )
    bearing = zenith_azimuth(away)[1]
    clock, heading = (
        first[:, LENGTH] - np.linalg.norm(away, axis=1),
        wrap(first[:, AOA_AZIMUTH] - bearing - np.pi),
    )
    return clock, heading, np.abs(wrap(first[:, AOD_AZIMUTH] - bearing)) < BEARING_RAD


def free_offsets(links: Links, station: Station) -> tuple[bool, bool]:
    """Whether the links' clocks, and their headings, are too far off to say anything of the position."""
    clock, heading, direct = offsets_if_direct(links, station)
    relative = have_relative_delays(links.rays[links.heard])
    if not direct.any():
        return relative, False
    distance = np.median(np.linalg.norm(links.position[direct] - station.position, axis=1))
    return (
        bool(relative or np.median(np.abs(clock[direct])) > min(FREE_CLOCK_M, FREE_CLOCK_SHARE * distance)),
        bool(np.median(np.abs(heading[direct])) > FREE_HEADING_RAD),
    )


def measure_noise(links: Links, transmitter: np.ndarray) -> Noise:
    """Robust deviations of the direct rays from the labels. Power and delay errors follow the angles'."""
    rays, position = likely_direct(links)
    zenith, azimuth = zenith_azimuth(position - transmitter)
    off_azimuth = wrap(rays[:, AOD_AZIMUTH] - azimuth)
    direct = np.abs(off_azimuth) < np.radians(5)
    if direct.sum() < 10:
        return Noise()

    def spread(error: np.ndarray) -> float:
        return float(1.4826 * np.median(np.abs(error[direct] - np.median(error[direct]))))

    departure, turned = spread(off_azimuth), spread(wrap(rays[:, AOA_AZIMUTH] - azimuth - np.pi))
    # A first arrival may have bounced off the road or the roof, which mirrors its elevation.
    elevation_error = np.abs(rays[:, AOA_ZENITH] - np.pi / 2) - np.abs(zenith - np.pi / 2)
    arrival = turned / 2**0.5 if are_level(rays) else min(turned, spread(elevation_error))
    severity = min(1.0, departure / ESTIMATED.departure)
    return Noise(
        power=severity * ESTIMATED.power,
        length=severity * ESTIMATED.length,
        departure=departure,
        arrival=arrival,
        clock=spread(rays[:, LENGTH] - np.linalg.norm(position - transmitter, axis=1)),
        heading=(turned**2 - arrival**2) ** 0.5,
    )
