"""One check for every way in which a file can be foreign to a radio map: how well do its rays fit?

A file that fits badly is read again under each usual mistake, and refused if one of them makes it fit.
"""

from pathlib import Path

import numpy as np

from common.errors import InputError
from geonr_psw.dataset.conventions import MISTAKES, reread
from geonr_psw.dataset.impairments import ESTIMATED
from geonr_psw.dataset.links import AOD_AZIMUTH, AZIMUTHS, Links, wrap
from geonr_psw.dataset.splits import Splits
from geonr_psw.plus.mapped import MappedPlus, count_rays, sample

SAMPLE, TURN_SAMPLE, TURN_STEP_DEG = 24, 6, 3
SUSPECT_FILE, MENDED_FILE = 0.85, 0.7  # shares of the validation links' median fit
FOREIGN_FILE, UNEXPLAINED_LINK = 0.93, 0.5  # shares of the fit that nine in ten of them exceed
LEAST_GAIN, CHANCE_GAIN = 3.0, 15.0  # evidence a link that a reading must add: always, and for a single link
HEADING_COST = 2.5  # enough to choose between readings, but not to refuse one, since any heading is allowed
FEWEST_FOREIGN, FIT_SAMPLE = 20, 200


def turned(rays: np.ndarray, fields: list[int], degrees: float) -> np.ndarray:
    rays = rays.copy()
    rays[..., fields] = wrap(rays[..., fields] + np.radians(degrees))
    return rays


def check_reading(model: MappedPlus, rays: np.ndarray, source: Path | str) -> None:
    """Raises if the rays (N, R, 7) fit the map far better under another convention."""
    rays = sample(rays, SAMPLE)
    usual = model.usual_fit[-1].item() * count_rays(rays).mean()

    def evidence(reading: np.ndarray) -> float:
        found = model.map.search(reading)
        return np.mean(
            found.evidence - np.minimum((found.heading / ESTIMATED.heading) ** 2 / 2, HEADING_COST)
        )

    as_given = evidence(rays)
    if as_given > SUSPECT_FILE * usual:
        return
    readings = {message: reread(rays, read) for message, read in MISTAKES.items()}
    rough = max(
        range(-180, 180, TURN_STEP_DEG),
        key=lambda turn: (
            model.map.resemblance(turned(rays[:TURN_SAMPLE], [AOD_AZIMUTH], -turn)).amax(1).sum()
        ),
    )
    for turn in range(rough - TURN_STEP_DEG + 1, rough + TURN_STEP_DEG):
        amount = f"seem turned by {180 - (180 - turn) % 360}°"
        readings[f"the departure azimuths {amount}"] = turned(rays, [AOD_AZIMUTH], -turn)
        readings[f"the departure and arrival azimuths {amount}"] = turned(rays, AZIMUTHS, -turn)
    found = {message: evidence(reading) for message, reading in readings.items()}
    message = max(found, key=found.__getitem__)
    if found[message] > max(MENDED_FILE * usual, as_given + LEAST_GAIN + CHANCE_GAIN / len(rays) ** 0.5):
        raise InputError(f"{source}: the rays are unlike those of training: {message}")


def check_fit(model: MappedPlus, fit: np.ndarray, source: Path | str) -> None:
    if len(fit) >= FEWEST_FOREIGN and np.quantile(fit, 0.75) < FOREIGN_FILE * model.usual_fit[0].item():
        raise InputError(
            f"{source}: no surveyed place explains these rays: the station has moved since training, "
            "or they are from another station or an area that was not surveyed"
        )


def check_file(model: MappedPlus, links: Links, source: Path | str) -> None:
    """Raises if one station's links, which have rays, are foreign as a whole."""
    rays = model.unturned(links).rays
    check_reading(model, rays, source)
    check_fit(model, model.posterior(sample(rays, FIT_SAMPLE)).fit, source)


def check_unlabelled(model: MappedPlus, splits: Splits) -> None:
    if not splits.options.quick:  # a toy map explains nothing
        check_file(model, splits.unlabelled, f"{splits.path}: its unlabelled links")


def unexplained(model: MappedPlus, fit: np.ndarray) -> np.ndarray:
    """Which links no surveyed place explains."""
    return fit < UNEXPLAINED_LINK * model.usual_fit[0].item()
