"""From a user's capture to a calibrated receivers file, and an account of what changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.spatial.transform import Rotation

from common.errors import InputError, blaming
from common.files.hashes import digest
from common.files.spreadsheets import numbers, read_columns
from common.files.writing import is_stream, write_text
from glocfm.calibration.blind import USABLE_AS_GIVEN
from glocfm.calibration.readings import disagreement
from glocfm.calibration.site import SiteFit, calibrate_site
from glocfm.dataset.scene import as_tensor
from glocfm.locator import Locator
from glocfm.readers.captures import positions_in
from glocfm.readers.scans import outside
from glocfm.readers.survey import MAX_BYTES, Pose, Survey
from glocfm.review import NOISE_NOTE, check_conventions, heard, probe

MOST_SAMPLES = 256
SIGNATURE = "# Written by glocfm.calibrate, which replaces it only while it is unchanged: "
ASTRAY_M = 0.5


@dataclass(frozen=True)
class Calibration:
    survey: Survey
    changes: pd.DataFrame  # a row a receiver
    summary: str

    def __str__(self) -> str:
        return f"{self.changes.to_string(index=False, float_format='%.1f')}\n{self.summary}"

    def save(self, path: Path | str) -> None:
        check_out(Path(path))
        write_text(Path(path), signed(self.survey.as_yaml()))


def signed(text: str) -> str:
    return f"{SIGNATURE}{digest(text)}\n{text}"


def check_out(path: Path) -> None:
    if is_stream(path) or not path.exists():
        return
    if path.is_file() and path.stat().st_size <= MAX_BYTES:
        text = path.read_text(errors="replace")
        if text in ("", signed(text.partition("\n")[2])):
            return
    raise InputError(
        f"{path}: glocfm.calibrate didn't write it, or it was edited since; choose another --out"
    )


def read_known(
    positions: Path | str | Mapping[int, Any] | None, count: int, locator: Locator
) -> dict[int, np.ndarray]:
    if isinstance(positions, Path | str):
        source, table = Path(positions), read_columns(Path(positions), ["x", "y", "z"])
        if "sample" not in table and len(table) != count:
            raise InputError(f"{source}: needs a `sample` column, or a row for each of the {count} samples")
        samples = numbers(table, ["sample"], source)[:, 0] if "sample" in table else np.arange(count)
        places = positions_in(table, locator.scene, source)
    else:
        source, given = Path("positions"), dict(positions or {})
        samples = np.array(list(given))
        if any(np.shape(place) != (3,) for place in given.values()):
            raise InputError(f"{source}: must map each sample's number to its x, y and z")
        places = np.array(list(given.values()), float).reshape(-1, 3)
        if outside(places, locator.scene.bounds).any() or not np.isfinite(places).all():
            raise InputError(f"{source}: one is outside the room (metres, z up)")
    if not np.isin(samples, np.arange(count)).all() or len(set(samples)) < len(samples):
        raise InputError(f"{source}: each sample must be a number from 0 to {count - 1}, and come once")
    return dict(zip(samples.astype(int).tolist(), places))


@torch.no_grad()
def calibrate_capture(locator: Locator, csi: Any, source: Path | str, positions: Any) -> Calibration:
    locator.check_input(csi, source)
    known, survey = read_known(positions, len(csi), locator), locator.survey
    samples, links = probe(locator, csi, MOST_SAMPLES, list(known))
    if links is None or len(links.receivers) < len(survey.receivers):
        raise InputError(f"{source}: calibrating needs samples in which every receiver has a signal")
    with blaming(source):
        if locator.check:
            check_conventions(locator, links)
        rows, channels = heard(links)
        if not len(rows):
            raise InputError(NOISE_NOTE)
        samples = samples[rows]
        labels = np.array([known.get(sample, [np.nan] * 3) for sample in samples])
        labels[:, 2] = labels[:, 2] if locator.height is None else locator.height
        centred = as_tensor(labels - locator.origin, locator.device)
        fit = calibrate_site(locator.judge, locator.scene_of(links), channels, centred)
        corrected = channels / as_tensor(fit.gains, locator.device)[..., None]
        if locator.check and disagreement(fit.scene, corrected, USABLE_AS_GIVEN):
            raise InputError(
                "no calibration makes the receivers agree; check their order and poses, and the antennas' order"
            )

    gains = survey.by_receiver(survey.antenna_gains * fit.gains)
    poses = map(Pose.of, fit.scene.receivers + locator.origin, fit.scene.rotations, gains)
    receivers = tuple(replace(pose, array=old.array) for pose, old in zip(poses, survey.receivers))
    calibrated = replace(survey, receivers=receivers, survey_error_m=round(fit.error_m, 4))
    miss_m = np.linalg.norm(fit.after.position.cpu().numpy() + locator.origin - labels, axis=1)
    return Calibration(
        calibrated, changes(survey, calibrated, fit), summary(fit, pd.Series(miss_m, samples).dropna())
    )


def changes(old: Survey, new: Survey, fit: SiteFit) -> pd.DataFrame:
    turns = Rotation.from_matrix(new.rotations @ old.rotations.mT).magnitude()
    gains = new.by_receiver(fit.gains)
    columns = {
        "receiver": 1 + np.arange(len(turns)),
        "moved (cm)": 100 * np.linalg.norm(new.positions - old.positions, axis=1),
        "turned (°)": np.degrees(turns),
        "phases (° rms)": [np.angle(row * row.sum().conj(), deg=True).std() for row in gains],
        "gains (dB rms)": [20 * np.log10(np.abs(row)).std() for row in gains],
        "explained before (%)": 100 * fit.before.explained.mean(0).cpu().numpy(),
        "after (%)": 100 * fit.after.explained.mean(0).cpu().numpy(),
    }
    return pd.DataFrame(columns)


def summary(fit: SiteFit, miss_m: pd.Series) -> str:
    """`miss_m` is each labelled sample's distance from its fix."""
    text = (
        f"Used {len(fit.after.position)} samples from {fit.places} places. "
        f"The calibration itself should add about {100 * fit.error_m:.1f} cm to a fix."
    )
    if len(miss_m):
        text += (
            f"\nKnown positions: {len(miss_m)}, a median of {100 * miss_m.median():.1f} cm from their fixes."
        )
    if astray := miss_m.index[miss_m > ASTRAY_M].tolist():
        text += f" Check these samples, which are over {ASTRAY_M:g} m off and had little say: {str(astray[:10])[1:-1]}."
    return text
