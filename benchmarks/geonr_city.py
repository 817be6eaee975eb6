"""A square kilometre with three stations, from tracing to fixes: python -m benchmarks.geonr_city. Needs Sionna RT."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import measure
from benchmarks.tables import Output, write_table
from common.cli import parse
from geonr_psw.dataset.impairments import ESTIMATED, impair
from geonr_psw.locate import locate
from geonr_psw.readers import ray_table

STATIONS = Path(__file__).with_suffix(".yaml")
NEW_PLACES = 500
ABOUT = (
    "A square kilometre of the Munich that ships with Sionna, with three stations, and `plus-short` trained on its "
    "traced links alone. Whole commands, start-up included. The errors are at {count} other places that a station "
    "reaches, with a receiver's errors added to their rays. They are in the same map, so a real site's will be larger: "
    "mean {mean:.2f} m, median {median:.2f} m, and `radius90` covers {covered:.1%}; {empty} get no fix. "
    "Of {places:,} places, a station "
    "reaches {links:,}."
)


@dataclass(frozen=True)
class Options(Output):
    """Takes about an hour of one core. Repeat it to resume."""

    links: int = 100_000
    work: Path = Path("outputs/city")


def main(options: Options) -> None:
    work = options.work
    work.mkdir(parents=True, exist_ok=True)
    city, new, run = work / "city.csv", work / "new.csv", work / "run"
    trace = ["geonr_psw.generate", "--scene", "munich", "--stations", STATIONS]
    stages = {
        f"Tracing {options.links:,} places": [*trace, "--links", options.links, "--out", city],
        "Training": ["geonr_psw.train", "--preset", "plus-short", "--data", city, "--out", run],
        "Locating all the traced links": [
            "geonr_psw.locate",
            "--checkpoint",
            run,
            "--rays",
            city,
            "--out",
            work / "all.csv",
        ],
        f"Tracing {NEW_PLACES} other places": [*trace, "--links", NEW_PLACES, "--seed", 1, "--out", new],
    }
    rows = [["Stage", "Minutes", "Peak GB"]]
    for number, (name, (module, *flags)) in enumerate(stages.items()):
        if not (done := work / f"{number}.json").exists():
            done.write_text(json.dumps(measure(str(module), *flags)))
        seconds, megabytes = json.loads(done.read_text())
        rows.append([name, f"{seconds / 60:.1f}", f"{megabytes / 1e3:.1f}"])

    links = ray_table.read(new).with_rays(lambda rays: impair(rays, ESTIMATED, np.random.default_rng(0), 10))
    links = links[links.heard]
    ray_table.write(work / "estimated.csv", links)
    fixes = locate(run, work / "estimated.csv")
    error = np.linalg.norm(fixes[list("xyz")] - links.position, axis=1)
    about = ABOUT.format(
        count=len(links),
        mean=np.nanmean(error),
        median=np.nanmedian(error),
        covered=np.mean(error <= fixes["radius90"]),
        empty=np.isnan(error).sum(),
        places=options.links,
        links=len(pd.read_csv(work / "all.csv")),
    )
    write_table(options.out / "geonr_speed_city.md", about, rows)


if __name__ == "__main__":
    main(parse(Options))
