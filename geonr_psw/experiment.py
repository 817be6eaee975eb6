"""Runs any outdoor method as an experiment: data and options in, a run folder with predictions out."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
import torch

from common import runs
from common.errors import InputError
from common.runs.experiment import Experiment
from common.training.hardware import pick_device
from common.training.weights import count_parameters, load_weights, save_weights
from geonr_psw import readers
from geonr_psw.config import WITH_MAP, DataOptions
from geonr_psw.dataset.impairments import NOISE_OF
from geonr_psw.dataset.links import Links, are_level
from geonr_psw.dataset.splits import SPLITS, Splits
from geonr_psw.method import Fixes, Method


def experiment(
    config: DataOptions,
    name: str,
    model_class: str,
    train: Callable[[Any, Splits, Path], tuple[Method, dict]],
    code_hash: str,
    shipped: Path,
    needs: str,
    variants: dict[str, str] | None = None,
) -> Experiment:
    """`train(config, splits, folder)` returns a model of `model_class` (MODULE:CLASS), and facts to record.

    `variants` names, for each of a method's own conditions such as tracking=on, the module whose
    `score(model, links, condition)` handles it.
    """
    splits, variants = Splits(config), variants or {}
    dataset, data_hash = identify(config, splits.path)
    if (config.data or config.map) and data_hash:
        splits.labelled("train")  # bad input must fail before a run folder is made

    def train_and_save(folder: Path, start: Path | None) -> dict[str, Any]:
        torch.manual_seed(config.seed)
        model, facts = train(config, splits, folder)
        model.calibrate_radius(splits)
        save_weights(model, folder)
        facts |= {"level": are_level(splits.training.rays), "training_links": len(splits.training)}
        return facts | {"parameters": count_parameters(model)}

    @cache
    def trained(folder: Path) -> Method:
        model = resolve_name(model_class)(config)
        load_weights(model, folder)
        return model.to(pick_device(config.device)).eval()

    def predict(folder: Path, condition: dict[str, str]) -> pd.DataFrame:
        band, impairment = condition.get("band", config.band), condition.get("tested_with", config.impairment)
        links = Splits(replace(config, band=band, impairment=impairment)).observed(condition["split"])  # type: ignore[arg-type]
        links = links if links.from_map.all() else links[~links.from_map]
        if "stations" in condition:
            links = links.at(config.stations[: int(condition["stations"])])
        for key in condition.keys() & variants.keys():
            return table(*import_module(variants[key]).score(trained(folder), links, condition))
        return table(links, trained(folder).locate(links))

    keys = {"split", "tested_with", *variants, *["stations"] * (len(config.stations) > 1)}
    keys |= {"band"} if splits.path.exists() and readers.reader_of(splits.path).HAS_BANDS else set()
    score = [complete(runs.parse_setting(text), config, keys) for text in config.score or ["split=val"]]
    usual = {"impairment": "none", "labels": "1"}
    tag = {"impairment": config.impairment, "labels": f"{config.labels:g}"} | runs.parse_setting(config.tag)
    tag = {key: value for key, value in tag.items() if usual.get(key) != value}
    listed = replace(config, score=tuple(dict.fromkeys(score)), tag=runs.join_setting(tag))
    return Experiment(listed, name, dataset, data_hash, code_hash, shipped, needs, train_and_save, predict)


def identify(config: DataOptions, path: Path) -> tuple[str, str]:
    """The dataset's name and hash. Stored predictions need no files, as in --data chanformer, and then no hash."""
    hashes: list[str] = []
    for each in filter(None, (config.map, path)):
        if config.reuse == "predictions" and not each.exists():
            named, own_hash = str(each), ""
        else:
            named, own_hash = readers.identify(each)
        hashes.insert(0, own_hash)
    return named + WITH_MAP * bool(config.map), "+".join(hashes) * all(hashes)


def complete(condition: dict[str, str], config: DataOptions, keys: set[str]) -> str:
    """Check a `--score` condition, and name in it the band, and the training band if that differs."""
    if condition.keys() - keys or condition.get("split", "test") not in SPLITS:
        raise InputError(
            f"--score {runs.join_setting(condition, ',')}: the keys here are {', '.join(sorted(keys))}, "
            "and split is train, val or test"
        )
    if condition.get("stations", "1") not in map(str, range(1, max(1, len(config.stations)) + 1)):
        raise InputError(f"--score stations=N scores the first N stations, of {len(config.stations)}")
    if condition.get("tested_with", "none") not in NOISE_OF:
        raise InputError(f"--score tested_with takes an impairment: {', '.join(NOISE_OF)}")
    if "band" in keys:
        condition["band"] = replace(config, band=condition.get("band", config.band)).band
        if condition["band"] != config.band:
            condition["trained_on"] = config.band
    return runs.join_setting({"split": "test"} | condition)


def table(links: Links, fixes: Fixes) -> pd.DataFrame:
    """Positions are kept to the millimetre."""
    extra = {"los": links.los, "radius90": np.ceil(fixes.radius90 * 1e3) / 1e3}
    return runs.prediction_table(fixes.position.round(3), links.position.round(3), links.groups(), **extra)
