"""Fixes a second of the two shipped models, on estimated rays: `python -m benchmarks.geonr_fixes`."""

import statistics
import time
from pathlib import Path

import torch

from common import hardware
from geonr_psw import methods
from geonr_psw.dataset.site import Site

ROUNDS = 3


def main() -> None:
    loaded = {name: methods.load(Path(f"{name}-60-estimated"), "cpu") for name in ("paper", "plus")}
    links = Site(loaded["plus"][1]).observed("test")

    def rate(name: str) -> float:
        started = time.perf_counter()
        loaded[name][0].locate(links)
        return len(links) / (time.perf_counter() - started)

    rounds = [[rate(name) for name in loaded] for _ in range(ROUNDS + 1)]
    paper, plus = (statistics.median(rates) for rates in zip(*rounds[1:]))
    print(f"{hardware.describe(torch.device('cpu'))}; {len(links)} links at once")
    print(f"GeoNR-PSW {paper:.0f} fixes a second, GeoNR-PSW+ {plus:.0f}: {plus / paper:.0f} times as many")


if __name__ == "__main__":
    main()
