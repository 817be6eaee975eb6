"""The measured 60 GHz set of Kaltiokallio and others, as a ray table for each fold of a cross-validation.

`python -m geonr_psw.readers.snapshot_slam --data DOWNLOAD --out DIR`. The tables are as a receiver would report
them: 2D, with delays from the first ray and arrivals in the receiver's frame. The receiver faced one way
throughout, which a trained method could learn, so each position is given a random heading.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from common.cli import one_line_errors, parse
from common.errors import InputError, reading
from common.files.spreadsheets import write_csv
from common.geometry import SPEED_OF_LIGHT
from geonr_psw.readers.folders import find

FILE = re.compile(r"_slam_measurements.*\.mat$", re.IGNORECASE)
FOLDS, VALIDATING_EVERY = 5, 6
STATION_CORRECTION_DEG = -1.6  # the authors' calibration of its heading


@dataclass(frozen=True)
class Options:
    """Write scattered-N.csv, which tests every fifth position, and stretch-N.csv, which tests a fifth of the walk."""

    data: Path
    """A copy of github.com/okaltiok/Robust-snapshot-radio-SLAM, or its .mat file."""
    out: Path


def read_table(path: Path) -> pd.DataFrame:
    files = [path] if path.is_file() else find(path, FILE)
    if not files:
        raise InputError(f"{path}: holds no *_slam_measurements*.mat")
    rng, parts = np.random.default_rng(0), []
    with reading(files[0], "the snapshot SLAM measurements"):
        measured = loadmat(files[0], simplify_cells=True)["sim"]
        for link, (rays, power, (x, y, _)) in enumerate(
            zip(measured["y"], measured["power"], measured["rx"].T)
        ):
            length, departure, arrival = rays
            columns = {
                "link": link,
                "power_dbm": power,
                "toa_s": (length - length.min()) / SPEED_OF_LIGHT,
                "aod_azimuth_deg": np.degrees(departure + measured["tx"][2, link]) + STATION_CORRECTION_DEG,
                "aoa_azimuth_deg": (np.degrees(arrival) + rng.uniform(0, 360)) % 360,
            }
            parts.append(pd.DataFrame(columns | {"x": x, "y": y}))
    return pd.concat(parts)


def main(options: Options) -> None:
    table = read_table(options.data)
    links = np.arange(table["link"].nunique())
    for name, fold_of in {"scattered": links % FOLDS, "stretch": links * FOLDS // len(links)}.items():
        for fold in range(FOLDS):
            split = np.where(fold_of == fold, "test", "train")
            split[links[fold_of != fold][fold::VALIDATING_EVERY]] = "val"
            write_csv(options.out / f"{name}-{fold}.csv", table.assign(split=split[table["link"]]), "%.9g")


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))
