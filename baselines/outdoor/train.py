"""Train and score an outdoor baseline: `python -m baselines.outdoor.train --preset gnn`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from baselines.methods import find_method
from baselines.outdoor.config import PRESETS, PRETRAINED, BaselineConfig
from common.cli import one_line_errors
from geonr_psw.sweep import parse_each

if TYPE_CHECKING:
    from numpy.random import Generator
    from torch import Tensor

    from geonr_psw.dataset.splits import Splits
    from geonr_psw.method import Method


def train(config: BaselineConfig, splits: Splits, folder: Path) -> tuple[Method, dict]:
    from common.training.hardware import pick_device
    from common.training.loop import fit
    from common.training.weights import count_parameters

    model = find_method(__package__, config.method)(config).to(pick_device(config.device))
    facts = model.prepare(splits)

    def loss(rng: Generator) -> Tensor:
        rays, truth = splits.batch(rng)
        distance = (model(rays) - model.to_local(truth)).norm(dim=-1)
        return distance.square().mean() if config.loss == "mse" else distance.mean()

    if count_parameters(model):
        facts["stages"] = [
            fit(model, loss, lambda: model.validate(splits), config.schedule, folder, config.seed)
        ]
    return model, facts


def main(config: BaselineConfig) -> Path:
    from common.runs.code import code_hash
    from geonr_psw.dataset.splits import with_station_names
    from geonr_psw.experiment import experiment

    config = with_station_names(config)
    method = find_method(__package__, config.method)
    model_class, code = (
        f"{method.__module__}:{method.__name__}",
        code_hash(f"{__package__}.train", method.__module__),
    )
    needs = "Up to 3 minutes on two cores, and 2 MB of disk."
    return experiment(config, method.name, model_class, train, code, PRETRAINED, needs).run()


if __name__ == "__main__":
    with one_line_errors():
        for options in parse_each(BaselineConfig, PRESETS):
            print(main(options))
