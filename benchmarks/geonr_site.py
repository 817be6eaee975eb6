"""Train GeoNR-PSW+ as a user would, on a table of 10,000 links: `python -m benchmarks.geonr_site`."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from benchmarks.geonr_mistakes import own_clocks, own_headings
from benchmarks.measure import measure
from benchmarks.tables import Output, write_table
from common.cli import parse
from common.geometry import rotation_matrix
from geonr_psw.config import DataOptions
from geonr_psw.dataset.links import Links, turn_departures
from geonr_psw.dataset.splits import Splits
from geonr_psw.locate import locate
from geonr_psw.readers import ray_table

LINKS, SHORT_STEPS = 10_000, 2000
ORIGIN = np.array([448_000.0, 4_420_000.0, 40.0])
ARRAY_DEG, SQUARE_M, UNSURVEYED = (30, 8, 0), 10.0, 0.2
ABOUT = (
    f"GeoNR-PSW+ trained from a ray table of {LINKS:,} links, then run on the test links. The table is the "
    "2.8 GHz streets as a user would have them: UTM coordinates, one draw of the errors, no transmitter and no "
    "split. The streets have fewer links outside their test split, so some appear again with other errors. "
    f"All rows but the first train for {SHORT_STEPS:,} steps, a quarter of the default. The last leaves a fifth of "
    "the site's 10 m squares out of training, and scores only the links in them. The error, in the plane for the 2D "
    "table, and the coverage are of the links that got a fix. Training is in processor time."
)


def as_reported(links: Links) -> pd.DataFrame:
    turned = turn_departures(links.rays, rotation_matrix(np.radians(ARRAY_DEG)).T)
    return own_clocks(own_headings(ray_table.to_frame(replace(links, rays=turned))))


def in_2d(links: Links) -> pd.DataFrame:
    return ray_table.to_frame(links).drop(columns=[*ray_table.ZENITH_COLUMNS, "z"])


def unsurveyed(links: Links) -> np.ndarray:
    east, north = (links.position[:, :2] // SQUARE_M % 100).astype(int).T
    return (np.random.default_rng(0).random((100, 100)) < UNSURVEYED)[east, north]


def trial(known: pd.DataFrame, new: pd.DataFrame, folder: Path, *flags: object) -> list[str]:
    folder.mkdir()
    known.to_csv(folder / "site.csv", index=False)
    new.to_csv(folder / "new.csv", index=False)
    started = sum(os.times()[2:4])
    measure(
        "geonr_psw.train", "--preset", "plus", "--data", folder / "site.csv", "--out", folder / "run", *flags
    )
    cells = [f"{(sum(os.times()[2:4]) - started) / 60:.1f}"]
    truth = new.groupby("link", sort=False).first().filter(list("xyz"))
    for tracking in (False, True):
        fixes = locate(folder / "run", folder / "new.csv", tracking)
        error = np.linalg.norm(fixes[truth.columns] - truth.to_numpy(), axis=1)
        given = np.isfinite(error)
        cells += [f"{error[given].mean():.2f}", f"{(error <= fixes['radius90'])[given].mean():.1%}"]
    return [*cells, f"{np.mean(~given):.1%}"]


def main(options: Output, folder: Path) -> None:
    splits = Splits(DataOptions(band="2.8", impairment="estimated"))
    known = splits.links[np.resize(np.flatnonzero(splits.links.split != "test"), LINKS)]
    known = replace(splits.observe(known, np.random.default_rng(0)), name=np.arange(LINKS).astype(str))
    known, new = (replace(x, position=x.position + ORIGIN)[x.heard] for x in (known, splits.observed("test")))
    cases = {
        "Every column": map(ray_table.to_frame, (known, new)),
        "Relative delays, the vehicle's frame, and an array turned 30° and tilted 8°": map(
            as_reported, (known, new)
        ),
        "2D": map(in_2d, (known, new)),
        "Places held out": map(ray_table.to_frame, (known[~unsurveyed(known)], new[unsurveyed(new)])),
    }
    scores = ["Mean error (m)", "radius90 covers"]
    rows = [["Table", "Training (min)", *scores, *(f"{name}, tracked" for name in scores), "Left empty"]]
    for number, (name, tables) in enumerate(tqdm(cases.items(), "training")):
        flags = ["--schedule.steps", SHORT_STEPS, "--schedule.validations", 2] * bool(number)
        rows.append([name, *trial(*tables, folder / str(number), *flags)])
    write_table(options.out / "geonr_own_site.md", ABOUT, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(parse(Output), Path(scratch))
