"""The streets' 2.8 GHz links as three stations hear them: `python -m geonr_psw.simulate.more_stations --out FILE`.

Station A is the shipped one. The others are traced in the same traffic.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from common.cli import one_line_errors, parse
from common.files.spreadsheets import write_csv
from common.files.writing import atomic
from common.raytracer import load_sionna
from geonr_psw.config import DataOptions, GenerateOptions
from geonr_psw.dataset.links import LOS, Links, from_traced
from geonr_psw.dataset.splits import Splits
from geonr_psw.readers import ray_table
from geonr_psw.simulate.episodes import choose_receivers, trace_episode

BAND_GHZ = 2.8
# On poles like the first's, at the two junctions that it is furthest from.
STATIONS_M = {"B": (74.0, -14.0, 10.0), "C": (-86.0, -14.0, 10.0)}


@dataclass(frozen=True)
class Options:
    """Repeat the command to resume."""

    out: Path
    quick: bool = False


def trace(links: Links, work: Path, streets: GenerateOptions) -> dict[str, np.ndarray]:
    load_sionna()
    from geonr_psw.simulate.street_scene import StreetTracer

    tracer = StreetTracer(streets.seed, streets.max_depth, streets.launched_rays)
    episode, receiver = np.array([track[1:].split("-r") for track in links.track], int).T
    rays = {name: np.full_like(links.rays, np.nan) for name in STATIONS_M}
    for number, name in tqdm([(n, name) for n in np.unique(episode) for name in STATIONS_M], "tracing"):
        path, rows = work / f"{name}-{number}.npy", episode == number
        scene = links.time_s[rows].astype(int)
        if not path.exists():
            vehicles, carriers = choose_receivers(streets.seed, number, streets.scenes)
            vehicles.inside[np.setdiff1d(range(streets.scenes), scene)] = (
                False  # these scenes need no tracing
            )
            with atomic(path) as temporary:
                np.save(
                    temporary, trace_episode(tracer, vehicles, carriers, STATIONS_M[name], (BAND_GHZ,))[0]
                )
        rays[name][rows] = from_traced(np.load(path)[scene, receiver[rows], :, : LOS + 1])
    return rays


def main(options: Options) -> None:
    links = Splits(DataOptions(band=f"{BAND_GHZ:g}")).links
    if options.quick:  # the first scene of a few episodes of each split
        links = links[(links.time_s == 0) & np.char.startswith(links.track.astype(str), "e4")]
    work = options.out.with_name(f"{options.out.name}.unfinished")
    streets = GenerateOptions(max_depth=1, launched_rays=3000) if options.quick else GenerateOptions()
    links = links.with_stations({"A": links.rays} | trace(links, work, streets))
    table = ray_table.to_frame(links)
    write_csv(
        options.out,
        table.assign(split=table["link"].map(dict(zip(links.name, links.split)))),
        "%.12g",
        replace=False,
    )
    shutil.rmtree(work)


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))
