"""Traces a user's map into a ray table, a batch of places at a time, so that an interrupted run resumes."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from common.cli import parse_shard, say
from common.errors import InputError
from common.files.hashes import digest
from common.files.writing import atomic, locked
from common.geometry import rotation_matrix
from common.raytracer import load_sionna
from geonr_psw.config import MAX_TRACED, GenerateOptions
from geonr_psw.dataset.links import LOS, Links, from_traced, turn_departures
from geonr_psw.readers import ray_table
from geonr_psw.readers.stations import Deployment, read_deployment

if TYPE_CHECKING:
    from geonr_psw.simulate.own_scene import City
    from geonr_psw.simulate.tracer import Tracer

PART, STRIP_M = 1000, 96.0  # places in a file, which are neighbours along a strip of the map
SCOUT_SPACING_M, FEWEST_SCOUTS_ACROSS = 12.0, 10
PROBES = 10  # batches of places that a station must fail to reach before it is refused
KEPT_RAYS = 16  # the ten that models use, and those that stand in for missed ones
FURTHEST_STATION_M = 2000.0  # beyond the map's edge


def generate(options: GenerateOptions) -> None:
    assert options.scene and options.stations
    deployment, out = read_deployment(options.stations), options.out or Path("site.csv")
    share, count = parse_shard(options.shard), len(deployment.stations)
    if options.links * count > MAX_TRACED:
        raise InputError(f"--links {options.links} × {count} stations is beyond the limit of {MAX_TRACED:,}")
    if out.exists():
        raise InputError(f"{out}: already exists; remove it, or choose another --out")
    load_sionna()
    from geonr_psw.simulate.own_scene import load_city, open_places, scene_path
    from geonr_psw.simulate.tracer import Tracer

    scene = scene_path(options.scene)
    city = load_city(scene, deployment, options.stations)
    check_stations(city, deployment, options.stations)
    places = open_places(city, deployment, options.links, np.random.default_rng(options.seed))
    if not len(places):
        raise InputError(f"{options.stations}: the area holds no open ground; {extent(city)}")

    tracer = Tracer(city.scene, options.max_depth, options.launched_rays)
    check_heard(tracer, city, deployment, places, options.stations)

    inputs = digest(
        scene, asdict(deployment), places.tolist(), options.max_depth, options.launched_rays, PART
    )
    work = out.with_name(f"{out.name}-{inputs}.unfinished")
    order = np.lexsort((places[:, 1], (places[:, 0] - places[:, 0].min()) // STRIP_M))
    parts = {
        work / f"{start}.npy": places[order[start : start + PART]] for start in range(0, len(places), PART)
    }
    spacing_m = float(np.clip(np.ptp(places, axis=0).max() / FEWEST_SCOUTS_ACROSS, 0.1, SCOUT_SPACING_M))
    mine = list(parts)[share]
    missing = [path for path in mine if not path.exists()]
    for path in tqdm(
        missing, f"tracing, {PART} places at a time", len(mine), initial=len(mine) - len(missing)
    ):
        rays = trace(tracer, city, deployment, parts[path], spacing_m)
        with atomic(path) as temporary:
            np.save(temporary, rays)
    with locked(out):
        if all(path.exists() for path in parts):
            rays = np.concatenate([np.load(path) for path in parts], 1)[:, order.argsort()]
            links = as_links(rays, places, deployment)
            ray_table.write(out, links[links.heard])
            shutil.rmtree(work)
            say(f"Wrote {links.heard.sum()} links to {out}. No station reaches {(~links.heard).sum()} more.")
        elif not out.exists():
            say(f"Shard {options.shard} is done, in {work}. The one that ends last writes {out}.")


def extent(city: "City") -> str:
    return "the map spans " + ", ".join(
        f"{axis} {a:.0f} to {b:.0f}" for axis, a, b in zip("xyz", *city.bounds)
    )


def check_stations(city: "City", deployment: Deployment, source: Path) -> None:
    for name, station in zip(deployment.names, deployment.stations):
        position = np.array(station.position)
        beyond = np.linalg.norm(position - position.clip(*city.bounds))
        if beyond > FURTHEST_STATION_M or position[2] <= city.surface(position[None, :2], highest=False)[0]:
            raise InputError(f"{source}: station {name} is off the map or under its ground; {extent(city)}")


def check_heard(
    tracer: "Tracer", city: "City", deployment: Deployment, places: np.ndarray, source: Path
) -> None:
    """Tries the places nearest to each station, and then others from all over the area."""
    from geonr_psw.simulate.scouts import BATCH

    for name, station in zip(deployment.names, deployment.stations):
        nearest = np.linalg.norm(places - station.position, axis=1).argsort()[:BATCH]
        batches = [places[nearest], *np.split(places, range(BATCH, len(places), BATCH))[: PROBES - 1]]
        rays = (
            tracer.trace(station.position - city.origin, x - city.origin, [deployment.carrier_hz])
            for x in batches
        )
        if all(np.isnan(found).all() for found in rays):
            raise InputError(
                f"{source}: station {name} reaches none of the places that were tried; "
                "it is inside a building, or far from the area"
            )


def trace(
    tracer: "Tracer", city: "City", deployment: Deployment, places: np.ndarray, spacing_m: float
) -> np.ndarray:
    """(stations, places, MAX_RAYS, 7), with departures in each station's own frame."""
    from geonr_psw.simulate.scouts import trace_places

    traced = []
    for station in deployment.stations:
        ends = station.position - city.origin, places - city.origin
        rays = from_traced(
            trace_places(tracer, *ends, deployment.carrier_hz, spacing_m)[:, :KEPT_RAYS, : LOS + 1]
        )
        traced.append(turn_departures(rays, rotation_matrix(np.radians(station.yaw_pitch_roll_deg)).T))
    return np.stack(traced)


def as_links(rays: np.ndarray, places: np.ndarray, deployment: Deployment) -> Links:
    links = Links(
        rays=rays[0],
        position=places,
        name=np.array([f"map-{number}" for number in range(len(places))]),
        track=np.full(len(places), ""),
        time_s=np.full(len(places), np.nan),
        split=np.full(len(places), ""),
        los=(rays[..., LOS] == 1).any((0, 2)).astype(int),
        from_map=np.ones(len(places), bool),
    )
    unnamed = len(rays) == 1 and not deployment.stations[0].name
    return links if unnamed else links.with_stations(dict(zip(deployment.names, rays)))
