"""Reads a DeepMIMO scenario (version 4) through the `deepmimo` package. Each transmitter is a station."""

import io
import json
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from common.errors import InputError, reading
from common.files.hashes import visible
from geonr_psw.config import MAX_RAYS
from geonr_psw.dataset.links import LOS, Links, from_traced
from geonr_psw.readers.ray_table import MAX_RECEPTIONS

HAS_BANDS, TRACED = False, True
FIELDS = ["power", "delay", "aod_el", "aod_az", "aoa_el", "aoa_az", "inter"]  # its "el" is a zenith angle
MOST_RECEIVERS = 100_000
DBW_TO_DBM = 30
SPLIT_SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}


def files(root: Path) -> list[Path]:
    if not (root / "params.json").is_file():
        return []
    matrices = (path for key in (*FIELDS, "rx_pos", "tx_pos") for path in root.glob(f"{key}_t*"))
    return [root / "params.json", *visible(matrices)]


def name(root: Path) -> str:
    return "deepmimo"


def load(root: Path, receivers: dict[int, np.ndarray]) -> list[Any]:
    """A dataset for each transmitter and set of receivers."""
    try:
        import deepmimo
    except ImportError:
        raise InputError(f"{root}: a DeepMIMO scenario needs its package: run pip install deepmimo") from None
    for path in files(root):
        if path.suffix == ".npz":  # the package would unpickle what NumPy refuses here
            with np.load(path) as arrays:
                dict(arrays)
    # The package finds a scenario only by a lower-case name, in a folder of its own.
    usual = deepmimo.config.get("scenarios_folder")
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        Path(folder, "scenario").symlink_to(root.resolve())
        deepmimo.config.set("scenarios_folder", folder)
        try:
            matrices = [*FIELDS, "rx_pos", "tx_pos"]
            loaded = deepmimo.load("scenario", max_paths=MAX_RAYS, rx_sets=receivers, matrices=matrices)
        finally:
            deepmimo.config.set("scenarios_folder", usual)
    return loaded.datasets if isinstance(loaded, deepmimo.MacroDataset) else [loaded]


def rays_of(dataset: Any) -> np.ndarray:
    values = np.stack([np.array(dataset[key], float) for key in FIELDS], -1)
    values[..., 0] += DBW_TO_DBM
    values[..., LOS] = values[..., LOS] == 0  # no interactions
    values[~np.isfinite(values).all(-1)] = np.nan
    return from_traced(values)


def read(root: Path, band_ghz: float | None = None) -> Links:
    """Of a large scenario, a random part of the receivers. Each is in a split at random."""
    rng = np.random.default_rng(0)
    with reading(root, "a DeepMIMO scenario"):
        parameters = json.loads((root / "params.json").read_bytes())
        if parameters["scene"]["num_scenes"] > 1:
            raise InputError(f"{root}: is a dynamic scenario; only static ones are read")
        sets = parameters["txrx_sets"].values()
        sizes = {each["id"]: each["num_points"] for each in sets if each["is_rx"] and not each["is_tx"]}
        stations = sum(each["num_points"] for each in sets if each["is_tx"])
        share = min(MOST_RECEIVERS, MAX_RECEPTIONS // stations) / sum(sizes.values())
        receivers = {key: np.sort(rng.permutation(size)[: int(share * size)]) for key, size in sizes.items()}
        datasets: dict[str, list[Any]] = {}
        for dataset in load(root, dict(receivers)):
            datasets.setdefault("{tx_set_id}-{tx_idx}".format(**dataset["txrx"]), []).append(dataset)
        rays = {station: np.concatenate(list(map(rays_of, parts))) for station, parts in datasets.items()}
        first = next(iter(datasets.values()))
        position = np.concatenate([np.array(part["rx_pos"], float) for part in first])
        links = Links(
            rays=next(iter(rays.values())),
            position=position,
            name=np.array([f"{key}-{row}" for key, rows in receivers.items() for row in rows]),
            track=np.full(len(position), ""),
            time_s=np.full(len(position), np.nan),
            split=rng.choice(list(SPLIT_SHARES), len(position), p=list(SPLIT_SHARES.values())),
            los=np.any([(each[..., LOS] == 1).any(1) for each in rays.values()], 0).astype(int),
            band_ghz=parameters["rt_params"]["frequency"] / 1e9,
            transmitter=tuple(np.ravel(first[0]["tx_pos"]).tolist()) if len(rays) == 1 else None,
        ).with_stations(rays)
    return links[links.heard]  # a grid of receivers runs through the buildings too
