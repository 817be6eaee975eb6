"""Whether a file means what its description says. Other readings of it are tried, and compared with that one.

How well a true reading fits depends on the radio and the room, so no fit is held against a fixed level. The direct
path screens the readings, and the whole channel judges those that pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, permutations, product

import numpy as np
import torch
from torch import Tensor

from common.errors import InputError
from common.geometry import rotation_matrix
from glocfm.calibration.blind import Bearings
from glocfm.calibration.channel_fit import fit_channels
from glocfm.calibration.directions import (
    FEWEST_PLACES,
    corner,
    free_channels,
    meeting_power,
    places_of,
    strongest_arrivals,
)
from glocfm.dataset.channels import unit
from glocfm.dataset.scene import Scene
from glocfm.plus.band import band_of
from glocfm.plus.network import GLocFMPlus, PreparedSearch

JUDGED = 4  # the most readings that are fitted, beside the given one
# How a reading must screen against the given one to be fitted. A new scene takes time to prepare, and a narrower
# band always gathers more of the power into one arrival.
TIE, NEW_SCENE, NARROWER = 0.98, 1.01, 1.3
# A reading wins if it lowers the log of the unexplained power by this, and by more than chance. One place gives no
# standard error, and its multipath alone can favour a wrong reading.
FAR_BETTER, STANDARD_ERRORS, LONE_CHANCE = 0.1, 2.5, 1.6
DOUBT = 0.15  # the weight of the log radius beside it, which shows small disagreements between the links
UNEXPLAINED_FLOOR = 0.02  # differences below this say nothing, however clean the channels
DISAGREEING = 0.65  # of the power that each array would gather alone, with the best phases
INNER_BAND = 0.375  # of the span, on each side: guard subcarriers lie beyond
ALL_ORDERS_UP_TO = 4


@dataclass(frozen=True)
class Reading:
    cause: str
    scene: Scene
    channels: Tensor  # (S, R, A, bins)
    needs: float = TIE


def subcarrier_readings(given: Reading, csi: Tensor) -> Iterator[Reading]:
    scene, radio = given.scene, given.scene.radio
    for cause, other in (
        ("conjugated: a delay must turn the phase by exp(−2πjfτ)", csi.conj().resolve_conj()),
        ("with the subcarriers in reverse order", csi.flip(-1)),
    ):
        yield Reading(cause, scene, free_channels(radio, other))
    # Each subcarrier is then half a band from where it was taken to be, and missing ones leave other gaps.
    shifted_hz = (radio.offsets_hz + radio.bandwidth_hz) % radio.bandwidth_hz - radio.bandwidth_hz / 2
    cause = "with the subcarriers in FFT order: apply fftshift"
    if radio.listed_offsets_hz is None:
        yield Reading(cause, scene, free_channels(radio, torch.fft.fftshift(csi, -1)))
    elif np.diff(np.sort(shifted_hz)).min() > 1:
        shifted = replace(radio, listed_offsets_hz=tuple(shifted_hz.tolist()))
        yield Reading(cause, replace(scene, radio=shifted), free_channels(shifted, csi), NEW_SCENE)
    inner = (np.abs(radio.offsets_hz) < INNER_BAND * np.ptp(radio.offsets_hz)) & (radio.offsets_hz != 0)
    if 2 * inner.sum() > len(inner):
        narrower = replace(scene, radio=radio.with_subcarriers(inner))
        cause = "without its outermost and central subcarriers: set the guards to zero"
        yield Reading(cause, narrower, free_channels(narrower.radio, csi[..., inner]), NARROWER)


def misread(grid: np.ndarray, mistakes: tuple[bool, ...]) -> np.ndarray:
    """An array's antenna numbers (cols, rows) if they are in row order, and mirrored along either axis."""
    grid = grid.ravel().reshape(grid.shape, order="F" if mistakes[0] else "C")
    return np.flip(grid, tuple(np.flatnonzero(mistakes[1:])))


def antenna_readings(given: Reading) -> Iterator[Reading]:
    words = ("in row order", "with their columns mirrored", "with their rows mirrored")
    antennas, seen = given.scene.antennas(given.channels.device), [given.channels]
    for mistakes in sorted(product((False, True), repeat=3), key=sum):
        channels = antennas.arranged(given.channels, partial(misread, mistakes=mistakes))
        if not any(map(channels.equal, seen)):
            seen.append(channels)
            how = " and ".join(np.compress(mistakes, words))
            cause = f"with the antennas {how}: index = column × rows + row, from +z down and from −y to +y"
            yield Reading(cause, given.scene, channels)


def receiver_readings(given: Reading, names: tuple[int, ...]) -> Iterator[Reading]:
    own = tuple(range(len(names)))
    swaps = {tuple({a: b, b: a}.get(n, n) for n in own) for a, b in combinations(own, 2)}
    shifts = {(own[n:] + own[:n])[::way] for n in own for way in (1, -1)}
    for order in sorted((set(permutations(own)) if len(own) <= ALL_ORDERS_UP_TO else swaps | shifts) - {own}):
        if [len(given.scene.arrays[n]) for n in order] != list(map(len, given.scene.arrays)):
            continue
        listed = ", ".join(str(names[n] + 1) for n in np.argsort(order))
        yield Reading(
            f"with the receivers listed in the order {listed}", given.scene, given.channels[:, list(order)]
        )


def pose_readings(given: Reading, angles: np.ndarray) -> Iterator[Reading]:
    """`angles` (R, 3) are yaw, pitch and roll as the file has them, in radians."""
    for cause, other in (
        ("with the angles taken as radians: give degrees", np.degrees(angles)),
        ("with the yaw taken as radians: give degrees", angles * [np.degrees(1), 1, 1]),
        ("with the yaw clockwise: it must turn from +x towards +y", angles * [-1, 1, 1]),
        (
            "with the yaw as a compass bearing: it must turn from +x towards +y",
            angles * [-1, 1, 1] + [np.pi / 2, 0, 0],
        ),
        ("with the pitch's sign changed: positive pitch looks down", angles * [1, -1, 1]),
        ("with the roll's sign changed", angles * [1, 1, -1]),
        ("with the angles as roll, pitch, yaw: give the yaw first", angles[:, ::-1]),
    ):
        yield Reading(
            cause, replace(given.scene, rotations=rotation_matrix(other)), given.channels, NEW_SCENE
        )


def check_readings(
    model: GLocFMPlus,
    prepared: PreparedSearch,
    scene: Scene,
    csi: Tensor,
    angles: np.ndarray,
    names: tuple[int, ...],
) -> None:
    """Refuse `csi` (S, R, A, subcarriers) if another reading fits far better. `names` number the receivers."""
    if not csi.imag.any():
        raise InputError("holds amplitudes without phases; locating needs the complex channels")
    given = Reading("", scene, free_channels(scene.radio, csi))
    readings = [
        *subcarrier_readings(given, csi),
        *antenna_readings(given),
        *receiver_readings(given, names),
        *pose_readings(given, angles),
    ]

    def screen(reading: Reading) -> float:
        small, channels = corner(reading.scene, reading.channels)
        channels = unit(channels.flatten(2)).view_as(channels)
        arrivals = strongest_arrivals(band_of(small.radio, csi.device), channels)
        return float(meeting_power(small, arrivals).mean()) / channels.shape[-1]

    def misfit(reading: Reading) -> np.ndarray:
        search = prepared if reading.scene is scene else model.prepare(reading.scene)
        fit = fit_channels(model, search, reading.channels)
        unexplained = (1 + UNEXPLAINED_FLOOR - fit.explained).log().mean(1)
        return (unexplained + DOUBT * fit.radius90.log()).cpu().numpy()

    level, scores = screen(given), [screen(reading) for reading in readings]
    passed = [readings[n] for n in np.argsort(scores)[::-1] if scores[n] > readings[n].needs * level][:JUDGED]
    if not passed:
        return
    own = misfit(given)
    gain, cause = max(((own - misfit(other), other.cause) for other in passed), key=lambda x: x[0].mean())
    places = len(np.unique(places_of(strongest_arrivals(prepared.search.band, given.channels))))
    if gain.mean() > FAR_BETTER + STANDARD_ERRORS * gain.std() / places**0.5 + LONE_CHANCE / places**1.5:
        raise InputError(f"fits far better {cause}")


def disagreement(scene: Scene, channels: Tensor, least: float = DISAGREEING) -> str:
    """Why the directions in channels (S, R, A, bins) don't meet. Empty if they do, or come from too few places."""
    small, channels = corner(scene, channels)
    arrivals = strongest_arrivals(band_of(scene.radio, channels.device), channels)
    together = meeting_power(small, unit(arrivals)).mean()
    if together > least or len(np.unique(places_of(arrivals))) < FEWEST_PLACES:
        return ""
    bearings = Bearings(small, arrivals)
    alone, best = (
        bearings.look(bearings.arrivals, torch.ones_like(bearings.gains))[1].mean(),
        bearings.share.mean(),
    )
    if together > least * best:
        return ""
    if best - alone > alone - together:
        return "looks uncalibrated, as it fits far better with other antenna phases: run glocfm.calibrate"
    return "the receivers' directions don't meet in the room: check their poses, or run glocfm.calibrate"
