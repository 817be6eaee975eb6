"""Fixes a second of the two shipped models, on estimated rays: `python -m benchmarks.geonr_fixes`."""

import time
from pathlib import Path

import torch

from common import hardware
from geonr_psw import methods
from geonr_psw.dataset.site import Site

ROUNDS = 2


def main() -> None:
    torch.set_num_threads(1)
    loaded = {name: methods.load(Path(f"{name}-60-estimated"), "cpu") for name in ("paper", "plus")}
    links = Site(loaded["plus"][1]).observed("test")

    def rate(name: str) -> float:
        started = time.process_time()
        loaded[name][0].locate(links)
        return len(links) / (time.process_time() - started)

    rounds = [[rate(name) for name in loaded] for _ in range(ROUNDS)]
    paper, plus = (max(rates) for rates in zip(*rounds))
    print(f"{hardware.describe(torch.device('cpu'))}; {len(links)} links at once")
    print(f"GeoNR-PSW {paper:.0f} fixes a second, GeoNR-PSW+ {plus:.0f}: {plus / paper:.0f} times as many")


if __name__ == "__main__":
    main()
