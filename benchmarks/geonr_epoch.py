"""Time a training epoch of GeoNR-PSW against the plain build: `python -m benchmarks.geonr_epoch`.

The plain build has the same four blocks and adapters, but runs in fp32 with a token for each of a ray's seven
fields. Times are the CPU time of one thread, which other work on the machine hardly changes.
"""

import time
from collections.abc import Callable

import numpy as np
import torch

from common import hardware
from common.config import load_preset
from geonr_psw.config import PRESETS, Config
from geonr_psw.dataset.links import FIELD_NAMES
from geonr_psw.dataset.site import Site
from geonr_psw.model import prompt
from geonr_psw.model.learning import make_loss
from geonr_psw.model.network import GeoNRPSW

ROUNDS = 2


def plain_loss(model: GeoNRPSW, config: Config) -> Callable[[], torch.Tensor]:
    segments, texts, _ = model.layout(float(config.band))
    signal = config.rays * len(FIELD_NAMES)
    lengths = [signal if part.role == "signal" else len(text) or 1 for part, text in zip(segments, texts)]
    graph = prompt.graph(segments, lengths, torch.device("cpu"))
    tokens = torch.randn(config.batch_size, sum(lengths), model.gpt2.config.n_embd, requires_grad=True)
    present = torch.ones(tokens.shape[:2], dtype=torch.bool)
    return lambda: model.read_out(model.transform(tokens, present, graph)).square().sum(-1).mean()


def main() -> None:
    torch.set_num_threads(1)
    device, config = hardware.pick_device("cpu"), load_preset(Config, PRESETS, "paper")
    model, site, rng = GeoNRPSW(config), Site(config), np.random.default_rng(0)
    loss = make_loss(model, site)
    optimizer = torch.optim.Adam([value for value in model.parameters() if value.requires_grad], 1e-4)

    def step(build: Callable[[], torch.Tensor], mixed_precision: bool) -> float:
        started = time.process_time()
        optimizer.zero_grad()
        with hardware.autocast(device, mixed_precision):
            value = build()
        value.backward()
        optimizer.step()
        return time.process_time() - started

    builds = {
        "plain: fp32, a token a field": (plain_loss(model, config), False),
        "a token a ray, fp32": (lambda: loss(rng), False),
        "ours: a token a ray, bf16": (lambda: loss(rng), True),
    }
    rounds = [[step(*build) for build in builds.values()] for _ in range(ROUNDS)]
    seconds = [min(times) for times in zip(*rounds)]
    print(f"{hardware.describe(device)}; an epoch is {len(site.training)} links")
    for name, each in zip(builds, seconds):
        epoch = each * len(site.training) / config.batch_size
        print(
            f"{name:30} {each:6.2f} s a step {epoch:6.0f} s an epoch {seconds[0] / each:5.1f} times as fast"
        )
    steps = config.schedule.steps
    print(f"The default {steps} steps would take {seconds[-1] * steps / 60:.0f} minutes of CPU time")


if __name__ == "__main__":
    main()
