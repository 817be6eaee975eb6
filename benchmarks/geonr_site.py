"""Train GeoNR-PSW+ as a user would, on a table of 10,000 links: `python -m benchmarks.geonr_site`.

The table is in UTM-like coordinates, with one draw of estimated rays, no transmitter and no split. The
streets have fewer links outside their test split, so some appear again with other errors.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from geonr_psw.config import SiteOptions
from geonr_psw.dataset import ray_table
from geonr_psw.dataset.site import Site
from geonr_psw.locate import locate

LINKS = 10_000
ORIGIN = np.array([448_000.0, 4_420_000.0, 40.0])


def main(folder: Path) -> None:
    site = Site(SiteOptions(band="2.8", impairment="estimated"))
    known = site.links[np.resize(np.flatnonzero(site.links.split != "test"), LINKS)]
    rays = site.observe(known.rays, np.random.default_rng(0))
    known = replace(known, rays=rays, position=known.position + ORIGIN, name=np.arange(LINKS).astype(str))
    new = site.observed("test")
    new = new[new.heard]
    ray_table.write(folder / "site.csv", known)
    ray_table.write(folder / "new.csv", new)

    started = time.perf_counter()
    options = ["--preset", "plus", "--data", str(folder / "site.csv"), "--out", str(folder / "run")]
    subprocess.run([sys.executable, "-m", "geonr_psw.train", *options], check=True)
    minutes, cpu_minutes = (time.perf_counter() - started) / 60, os.times().children_user / 60
    print(f"Training took {minutes:.1f} minutes, and {cpu_minutes:.1f} minutes of CPU time")
    for tracking in (False, True):
        fixes = locate(folder / "run", folder / "new.csv", tracking)
        error = np.linalg.norm(fixes[list("xyz")] - new.position - ORIGIN, axis=1)
        covered = np.mean(error <= fixes["radius90"])
        print(f"tracking={tracking}: mean error {error.mean():.2f} m, {covered:.1%} within radius90")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
