"""What `locate` makes of ray tables that are wrong or foreign: `python -m benchmarks.geonr_mistakes`."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from tqdm import tqdm

from benchmarks.tables import Output, write_table
from common.cli import one_line_errors, parse
from common.errors import InputError
from common.raytracer import load_sionna
from geonr_psw.config import DataOptions, GenerateOptions
from geonr_psw.dataset.links import from_traced
from geonr_psw.dataset.splits import Splits
from geonr_psw.locate import locate
from geonr_psw.readers import ray_table
from geonr_psw.simulate.city import TRANSMITTER_M
from geonr_psw.simulate.episodes import choose_receivers, trace_episode

MOVE_M, MOVED_SCENES = (20.0, 0.0, 0.0), 8
UNSURVEYED_M, MIXED_IN, FAR_M = 8.0, 10, 5.0
AZIMUTHS = ["aod_azimuth_deg", "aoa_azimuth_deg"]
ABOUT = (
    "The shipped 60 GHz model of estimated rays on the streets' {split} links, with tracking. A fix is sure and "
    "wrong if it is more than 5 m off and beyond twice its radius. "
    "That share is of all the faulty links; errors and coverage are of those that got a fix. "
    "In the last columns every tenth link has the fault, in five files with other tenths, "
    "or the foreign links are added to the good file, "
    "and only those links count. The moved station is traced anew. Unsurveyed links are those at 2.8 GHz that "
    "are more than 8 m from any at 60 GHz."
)


@dataclass(frozen=True)
class Options(Output):
    """Needs Sionna RT, to trace the moved station."""

    split: Literal["val", "test"] = "test"
    checkpoint: str = "plus-60-estimated"
    exact_checkpoint: str = "plus-60"


def own_clocks(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(toa_s=table["toa_s"] - table.groupby("link")["toa_s"].transform("min"))


def own_headings(table: pd.DataFrame) -> pd.DataFrame:
    heading = np.random.default_rng(0).uniform(0, 360, len(table))[pd.factorize(table["link"])[0]]
    return table.assign(aoa_azimuth_deg=(table["aoa_azimuth_deg"] - heading) % 360)


FAULTS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "None": lambda table: table,
    "Clock 200 ns off": lambda table: table.assign(toa_s=table["toa_s"] + 200e-9),
    "Delays relative to the first ray": own_clocks,
    "Arrival azimuths in the vehicle's frame": own_headings,
    "Both of the last two": lambda table: own_clocks(own_headings(table)),
    "Departure azimuths 10° off": lambda table: table.assign(**table[AZIMUTHS[:1]] + 10),
    "Both azimuths turned 180°": lambda table: table.assign(**table[AZIMUTHS] + 180),
    "One track name for all vehicles": lambda table: table.assign(track="all"),
    "Each ray given five times": lambda table: table.loc[table.index.repeat(5)],
}


def moved_station(splits: Splits, split: str) -> pd.DataFrame:
    """The first scenes of the split's episodes, with estimated rays."""
    load_sionna()
    from geonr_psw.simulate.street_scene import StreetTracer

    streets, rays, positions = GenerateOptions(), [], []
    tracer = StreetTracer(streets.seed, streets.max_depth, streets.launched_rays)
    for episode in tqdm(range(40, 45) if split == "val" else range(45, 50), "tracing"):
        vehicles, carriers = choose_receivers(streets.seed, episode, MOVED_SCENES)
        rays.extend(trace_episode(tracer, vehicles, carriers, np.add(TRANSMITTER_M, MOVE_M))[1, ..., :7])
        positions.extend(vehicles.antennas(scene)[carriers] for scene in range(MOVED_SCENES))
    traced = from_traced(np.concatenate(rays))
    links = replace(splits.links[: len(traced)], rays=traced, position=np.concatenate(positions))
    links = splits.observe(links, np.random.default_rng(0))
    return ray_table.to_frame(links[links.heard]).drop(columns=["track", "time_s"])


def located(checkpoint: str, faulty: pd.DataFrame, good: pd.DataFrame) -> pd.DataFrame:
    """The error and the radius of the faulty links, in a file with the other good ones."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rays.csv"
        pd.concat([faulty, good[~good["link"].isin(faulty["link"])]]).to_csv(path, index=False)
        fixes = locate(checkpoint, path).set_index("link")
    truth = faulty.groupby("link")[list("xyz")].first()
    fixes = fixes.loc[truth.index]
    return fixes.assign(error=np.linalg.norm(fixes[list("xyz")] - truth, axis=1))


def outcome(checkpoint: str, files: list[pd.DataFrame], good: pd.DataFrame) -> list[str]:
    """The share left empty, the mean error, the coverage and the share sure and wrong, of the faulty links."""
    try:
        fixes = pd.concat(located(checkpoint, faulty, good) for faulty in files)
    except InputError as error:
        return [f"Refused: {str(error).split(': ', 2)[-1]}", "", "", ""]
    error, radius, given = fixes["error"], fixes["radius90"], fixes["error"].notna()
    shares = ~given, (error <= radius)[given], (error > FAR_M) & (error > 2 * radius)
    empty, covered, wrong = (f"{share.mean():.1%}" for share in shares)
    return [empty, f"{error.mean():.2f}", covered, wrong]


def main(options: Options) -> None:
    high, low = (Splits(DataOptions(band=band, impairment="estimated")) for band in ("60", "2.8"))
    links, others = high.observed(options.split), low.observed(options.split)
    good = ray_table.to_frame(links[links.heard])
    tenths = [good[good["link"].isin(good["link"].unique()[n::MIXED_IN])] for n in range(0, MIXED_IN, 2)]
    others = others[others.heard & (KDTree(high.training.position).query(others.position)[0] > UNSURVEYED_M)]
    foreign = {
        "Station moved 20 m": moved_station(high, options.split),
        "Unsurveyed streets": ray_table.to_frame(others),
    }

    cases = [
        (name, options.checkpoint, fault(good), list(map(fault, tenths))) for name, fault in FAULTS.items()
    ]
    for name, table in foreign.items():
        renamed = table.assign(link="foreign " + table["link"])
        cases.append((name, options.checkpoint, renamed, [renamed]))
    cases.append(("Noisy rays, to the model of exact ones", options.exact_checkpoint, good, []))
    columns = ["Left empty", "Mean error (m)", "radius90 covers", "Sure and wrong"]
    rows = [["Fault", *columns, "Among good links: left empty", "Among good links: sure and wrong"]]
    for name, checkpoint, whole, part in tqdm(cases, "faults"):
        mixed = outcome(checkpoint, part, good) if part else [""] * 4
        rows.append([name, *outcome(checkpoint, [whole], good[:0]), mixed[0], mixed[-1]])
    write_table(options.out / "geonr_mistakes.md", ABOUT.format(split=options.split), rows)


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))
