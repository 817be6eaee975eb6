"""Train GeoNR-PSW+ as a user would, on a table of 10,000 links: `python -m benchmarks.geonr_site`."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measure import measure
from benchmarks.tables import Output, write_table
from common.cli import parse, say
from geonr_psw.config import DataOptions
from geonr_psw.dataset.splits import Splits
from geonr_psw.locate import locate
from geonr_psw.readers import ray_table

LINKS = 10_000
ORIGIN = np.array([448_000.0, 4_420_000.0, 40.0])
ABOUT = (
    f"GeoNR-PSW+ trained from a ray table of {LINKS:,} links, then run on the test links. The table is the "
    "2.8 GHz streets as a user would have them: UTM coordinates, one draw of the errors, no transmitter and no "
    "split. The streets have fewer links outside their test split, so some appear again with other errors. "
    "The error and the coverage are of the links that got a fix. Training is in processor time."
)


def main(options: Output, folder: Path) -> None:
    splits = Splits(DataOptions(band="2.8", impairment="estimated"))
    known = splits.links[np.resize(np.flatnonzero(splits.links.split != "test"), LINKS)]
    known = replace(
        splits.observe(known, np.random.default_rng(0)),
        position=known.position + ORIGIN,
        name=np.arange(LINKS).astype(str),
    )
    new = splits.observed("test")
    new = new[new.heard]
    ray_table.write(folder / "site.csv", known)
    ray_table.write(folder / "new.csv", new)

    flags = ["--preset", "plus", "--data", folder / "site.csv", "--out", folder / "run"]
    say("Training, for a few minutes")
    measure("geonr_psw.train", *flags)
    minutes = (os.times().children_user + os.times().children_system) / 60
    rows = [["Tracking", "Training (min)", "Mean error (m)", "radius90 covers", "Left empty"]]
    for tracking in (False, True):
        fixes = locate(folder / "run", folder / "new.csv", tracking)
        error = np.linalg.norm(fixes[list("xyz")] - new.position - ORIGIN, axis=1)
        given = np.isfinite(error)
        shares = (f"{share.mean():.1%}" for share in ((error <= fixes["radius90"])[given], ~given))
        rows.append(["on" if tracking else "off", f"{minutes:.1f}", f"{error[given].mean():.2f}", *shares])
    write_table(options.out / "geonr_own_site.md", ABOUT, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(parse(Output), Path(scratch))
