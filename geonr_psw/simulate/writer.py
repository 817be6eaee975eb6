"""Writes the street dataset episode by episode, so that an interrupted run resumes."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from tqdm import tqdm

from common.cli import parse_shard
from common.errors import InputError
from common.files.writing import atomic, write_json
from common.raytracer import load_sionna
from geonr_psw.config import GenerateOptions
from geonr_psw.readers.raymobtime import FORMAT_VERSION
from geonr_psw.simulate.episodes import BANDS_GHZ, choose_receivers, trace_episode


def episode_file(root: Path, band_ghz: float, episode: int) -> Path:
    return (
        root / f"ray_tracing_data_streets_carrier{band_ghz:g}GHz" / f"streets_{band_ghz:g}GHz_e{episode}.hdf5"
    )


def generate(options: GenerateOptions) -> None:
    root = options.out or Path("outputs/streets")
    share = range(options.episodes)[parse_shard(options.shard)]
    _claim_folder(root, options)
    missing = [episode for episode in share if not _finished(root, episode)]
    if missing:
        load_sionna()
        from geonr_psw.simulate.street_scene import StreetTracer

        tracer = StreetTracer(options.seed, options.max_depth, options.launched_rays)
        for episode in tqdm(missing, desc="tracing", unit="episode"):
            traced = trace_episode(tracer, *choose_receivers(options.seed, episode, options.scenes))
            for band_ghz, rays in zip(BANDS_GHZ, traced, strict=True):
                write_rays(episode_file(root, band_ghz, episode), rays)
    if all(_finished(root, episode) for episode in range(options.episodes)):
        for band_ghz in BANDS_GHZ:
            table = pd.concat(
                _link_rows(root, options, band_ghz, episode) for episode in range(options.episodes)
            )
            with atomic(root / f"CoordVehiclesRxPerScene_streets_{band_ghz:g}GHz.csv") as path:
                table.to_csv(path, index=False)
            print(f"{band_ghz:g} GHz: {(table.Val == 'V').sum()} valid links of {len(table)} in {root}")


def write_rays(path: Path, rays: np.ndarray) -> None:
    """Chunks hold one field each, since like values compress together."""
    with atomic(path) as temporary, h5py.File(temporary, "w") as file:
        chunks = (*rays.shape[:-1], 1)
        file.create_dataset(
            "allEpisodeData", data=rays, chunks=chunks, compression=9, shuffle=True, track_times=False
        )


def _finished(root: Path, episode: int) -> bool:
    return all(episode_file(root, band_ghz, episode).exists() for band_ghz in BANDS_GHZ)


def _claim_folder(root: Path, options: GenerateOptions) -> None:
    """Record the settings, and refuse to mix episodes that were traced with different ones."""
    settings = {name: getattr(options, name) for name in ("scenes", "seed", "max_depth", "launched_rays")}
    settings |= {"dataset": "streets", "format": FORMAT_VERSION}
    record = root / "dataset.json"
    if not record.exists() and any(root.glob("*/*.hdf5")):
        raise InputError(f"{root}: holds episodes that this command didn't write; choose another --out")
    if record.exists() and json.loads(record.read_text()) != settings:
        raise InputError(f"{root}: holds episodes traced with other settings; choose another --out")
    write_json(record, settings)


def _link_rows(root: Path, options: GenerateOptions, band_ghz: float, episode: int) -> pd.DataFrame:
    vehicles, carriers = choose_receivers(options.seed, episode, options.scenes)
    with h5py.File(episode_file(root, band_ghz, episode)) as file:
        rays = file["allEpisodeData"][()]
    scene, slot = np.indices(rays.shape[:2]).reshape(2, -1)
    count = np.isfinite(rays[..., 0]).sum(-1).ravel()
    positions = np.concatenate([vehicles.antennas(s)[carriers] for s in range(options.scenes)])
    positions[~vehicles.inside[:, carriers].ravel()] = 0
    los = np.where((rays[..., 6] == 1).any(-1).ravel(), "LOS=1", "LOS=0")
    return pd.DataFrame(
        {
            "Val": np.where(count > 0, "V", "I"),
            "EpisodeID": episode,
            "SceneID": scene,
            "VehicleArrayID": slot,
            "VehicleName": [f"{vehicles.kind[vehicle]}{vehicle}" for vehicle in carriers[slot]],
            **dict(zip("xyz", positions.T, strict=True)),
            "rays": count,
            "LOS": np.where(count > 0, los, "none"),
        }
    )
