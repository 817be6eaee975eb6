"""Runs any indoor method as an experiment: data and options in, a run folder with predictions out."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch

from common import runs
from common.config import from_dict
from common.runs.experiment import Experiment
from common.training.hardware import pick_device
from common.training.weights import count_parameters, load_weights, save_weights
from glocfm.config import DataOptions
from glocfm.dataset import impairments
from glocfm.dataset.splits import Splits
from glocfm.plus.limits import check_one_array
from glocfm.prediction import Condition, predict

M = TypeVar("M", bound=torch.nn.Module)


def experiment(
    config: DataOptions,
    name: str,
    build: Callable[[], Any],
    train: Callable[[Any, Splits, Path, Path | None], tuple[Any, dict]],
    code_hash: str,
    shipped: Path,
    needs: str,
    parent: Experiment | Path | None,
    splits: Splits,
) -> Experiment:
    """`train(config, splits, folder, start)` returns a model such as `build` makes, and facts to record."""
    device = pick_device(config.device)
    impairments.named(config.impairment)
    for text in config.score:  # a slip must not wait for the end of training
        from_dict(Condition, runs.parse_setting(text), "--score")
    for room in splits["train"] if config.data else ():  # nor may bad input leave a run folder
        if room.scene.mixed_arrays and not getattr(build(), "takes_mixed_arrays", False):
            check_one_array(room.scene, f"{config.data}: room {room.name}")

    def train_and_save(folder: Path, start: Path | None) -> dict[str, Any]:
        torch.manual_seed(config.seed)
        model, facts = train(config, splits, folder, start)
        save_weights(model, folder)
        if config.data:
            seen = runs.read_record(start).get("seen_rooms", []) if start else []
            facts["seen_rooms"] = sorted({*seen, *(room.labels_hash for room in splits["train"])})
            facts["free_clocks"] = any(not room.scene.radio.synchronised for room in splits["train"])
        return facts | {"parameters": count_parameters(model)}

    @cache
    def trained(folder: Path) -> Any:
        model = build()
        load_weights(model, folder)
        return model.to(device).eval()

    def score(folder: Path, setting: dict[str, str]) -> pd.DataFrame:
        condition = from_dict(Condition, setting, "--score")
        return predict(trained(folder), splits[condition.split], device, condition)

    return Experiment(
        config, name, splits.name, splits.hash, code_hash, shipped, needs, train_and_save, score, parent
    )


def start_model(model: M, config: DataOptions, start: Path | None) -> tuple[M, torch.device]:
    """On its device, with the weights of the run that it fine-tunes."""
    if start:
        load_weights(model, start)
    device = pick_device(config.device)
    return model.to(device), device
