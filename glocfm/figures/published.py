"""The figures that the paper's prose gives (arXiv 2608.09285). Its table cells were not available to us."""

THEIR_ROOMS, NERF2 = "the authors' Infinigen rooms", "nerf2"
NOT_THEIR_ROOMS = (
    "The paper's figures were measured on its authors' Infinigen rooms, and ours on this project's generated rooms. "
    "They are different datasets, so compare only rankings and relative changes."
)
FIGURES = {
    ("rooms", "GLocFM", "receivers=4", "mean"): 0.1429,
    ("rooms", "GLocFM", "receivers=3", "mean"): 0.1746,
    # The paper gives these as GLocFM's error being 49.5% and 56.0% lower.
    ("rooms", "LocGPT delay-AoA", "receivers=4", "mean"): 0.283,
    ("rooms", "LocGPT delay-AoA", "receivers=3", "mean"): 0.397,
    ("rooms", "GLocFM", "receivers=4", "within_0.2"): 0.822,
    ("rooms", "GLocFM", "grid=3;receivers=4", "mean"): 0.4494,
    # And these as 0.7 cm better and 7.5 cm worse than the reference.
    ("rooms", "GLocFM", "grid=16;receivers=4", "mean"): 0.136,
    ("rooms", "GLocFM", "paths=direct;receivers=4", "mean"): 0.218,
    ("rooms", "GLocFM", "array=3;bandwidth=80;receivers=4", "mean"): 0.1684,
    ("rooms", "GLocFM", "array=2;bandwidth=80;receivers=4", "mean"): 0.2332,
    ("rooms", "GLocFM", "array=4;bandwidth=80;receivers=4", "mean"): 0.1429,
    ("rooms", "GLocFM", "array=4;bandwidth=80;receivers=3", "mean"): 0.1746,
    ("nerf2", "GLocFM", "", "mean"): 0.0637,
    ("nerf2", "GLocFM", "", "within_0.1"): 0.866,
    ("nerf2", "GLocFM", "labels=0.25", "mean"): 0.1304,
    ("nerf2", "GLocFM", "labels=0.25", "within_0.1"): 0.673,
}
PAPER_METHODS = (
    "Wi-GATr",
    "LocGPT AoA-only",
    "LocGPT delay-AoA",
    "iArk",
    "DLoc",
    "GLocFM",
    "GLocFM as written",
)


def published(dataset: str, split: str, method: str, setting: str, metric: str) -> tuple[float, str] | None:
    figure = FIGURES.get((dataset, method, setting, metric)) if split == "test" else None
    return None if figure is None else (figure, THEIR_ROOMS if dataset == "rooms" else NERF2)
