"""Whether new links look like the site's own, for a model without a radio map, which answers any rays surely."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.spatial import KDTree

from common.errors import InputError, reading
from common.files.writing import atomic
from geonr_psw.dataset.conventions import MISTAKES, Reading, as_written
from geonr_psw.dataset.links import LENGTH, Links, directions, have_relative_delays
from geonr_psw.dataset.splits import Splits

FILE = "familiar.safetensors"
KEPT_LINKS, CHECKED_LINKS, RAYS = 1000, 200, 4
FEWEST_STRANGERS = 10
# A link is left out if its shortest path is outside the training links' range by more than this.
REACH_MARGIN, CLOCK_MARGIN_M = 0.25, 45.0


def signatures(links: Links, read: Reading = as_written) -> np.ndarray:
    """(N, RAYS, 7) for each link's strongest rays, or NaN. Each part counts about as its precision deserves."""
    rays = links.rays[:, :RAYS]
    departure, arrival = read(*directions(rays))
    length = np.log(np.abs(rays[..., LENGTH, None]) + 20)
    return np.concatenate([departure * [1, 1, 1.5], arrival / [3, 3, 2], length / 5], -1)


def novelty(tree: KDTree, points: np.ndarray) -> np.ndarray:
    """For each link, the mean log distance from its rays to the nearest known one."""
    present, distance = np.isfinite(points).all(-1), np.full(points.shape[:2], np.nan)
    distance[present] = tree.query(points[present])[0]
    return np.nanmean(np.log(distance + 0.03), axis=1)


def remember(splits: Splits, folder: Path) -> None:
    """Save some training rays, and a novelty that few validation links exceed."""
    known = signatures(
        splits.training[np.random.default_rng(0).permutation(len(splits.training))[:KEPT_LINKS]]
    )
    known = known[np.isfinite(known).all(-1)].astype(np.float16)
    unusual = np.quantile(novelty(KDTree(known), signatures(splits.validation)), [0.95])
    with atomic(folder / FILE) as temporary:
        save_file({"known": known, "unusual": unusual}, temporary)


def strangers(links: Links, folder: Path, source: Path | str) -> np.ndarray:
    """Which links are unlike the site's, if most are. Raises if another convention explains them far better."""
    if not (folder / FILE).exists() or not len(links):
        return np.zeros(len(links), bool)
    with reading(folder / FILE, "a model's training rays"):
        stored = load_file(folder / FILE)
        tree, unusual = KDTree(stored["known"]), stored["unusual"]
    some = slice(None, None, 1 + len(links) // CHECKED_LINKS)
    as_given = novelty(tree, signatures(links[some]))
    gains = {
        message: np.mean(as_given - novelty(tree, signatures(links[some], read)))
        for message, read in MISTAKES.items()
    }
    message = max(gains, key=gains.__getitem__)
    if gains[message] > 0.2 + 0.5 / len(as_given) ** 0.5:
        raise InputError(f"{source}: the rays are unlike those of training: {message}")
    if len(links) < FEWEST_STRANGERS or np.mean(as_given > unusual) < 0.5:
        return np.zeros(len(links), bool)
    return novelty(tree, signatures(links)) > unusual


def notes(links: Links, reach: list[float], folder: Path, source: Path | str) -> np.ndarray:
    """For links that have a ray, why each cannot be located, or nothing."""
    shortest = np.nanmin(links.rays[..., LENGTH], axis=1)
    if have_relative_delays(links.rays):
        raise InputError(
            f"{source}: times are relative to the first ray, which only a model with a radio map takes"
        )
    outside = np.abs(shortest - shortest.clip(*reach)) > REACH_MARGIN * reach[1] + CLOCK_MARGIN_M
    note = np.where(outside, "outside the trained area: the path is too long or too short", "")
    rest = np.flatnonzero(~outside)
    note[rest[strangers(links[rest], folder, source)]] = "outside the trained area: unlike any training link"
    return note
