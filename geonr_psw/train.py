"""Train GeoNR-PSW or GeoNR-PSW+: `python -m geonr_psw.train --preset paper`.

The functions import what they use, which keeps --help instant and each model's code out of the other's runs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from common.cli import one_line_errors
from common.config import Schedule
from geonr_psw.config import METHODS, PRESETS, PRETRAINED, TrainConfig
from geonr_psw.sweep import parse_each

if TYPE_CHECKING:
    from numpy.random import Generator
    from torch import Tensor

    from geonr_psw.dataset.links import Links
    from geonr_psw.dataset.splits import Splits
    from geonr_psw.method import Method
    from geonr_psw.plus.mapped import MappedPlus
    from geonr_psw.plus.model import GeoNRPSWPlus

SECONDS_A_STEP = {"paper": 0.5, "plus": 0.04}  # on two cores
SCORER_STEPS = 0.2  # of the network's
PREREQUISITES = {"paper": "GPT-2 (551 MB, downloaded once)", "plus": "5 MB of disk"}


def train_paper(config: TrainConfig, splits: Splits, folder: Path) -> tuple[Method, dict]:
    """Only the words' embeddings, the adapters and the head learn. GPT-2 is frozen."""
    from common.training.hardware import pick_device
    from common.training.loop import fit
    from geonr_psw.model.network import GeoNRPSW
    from geonr_psw.model.training import prepare, validator

    model = GeoNRPSW(config).to(pick_device(config.device))
    examples = prepare(model, splits)

    def loss(rng: Generator) -> Tensor:
        fields, labels, truth = examples.draw(rng, config)
        error = model(fields, labels, splits.links.band_ghz) - truth  # (B, 3)
        return (error.square().sum(-1) if config.paper.loss == "mse" else error.norm(dim=-1)).mean()  # Eq. 6

    log = fit(model, loss, validator(model, splits), config.schedule, folder, config.seed)
    return model, {"stages": [log], "position_scale_m": model.scale.item()}


def train_network(
    config: TrainConfig, splits: Splits, folder: Path, prefix: str = ""
) -> tuple[GeoNRPSWPlus, dict]:
    """GeoNR-PSW+'s network, for one station. `prefix` sets its stages apart from another station's."""
    from common.training.hardware import pick_device
    from common.training.loop import fit
    from geonr_psw.plus.model import GeoNRPSWPlus
    from geonr_psw.plus.training import calibrate, link_batches, position_loss, with_guessed_labels

    model = GeoNRPSWPlus(config).to(pick_device(config.device))
    model.set_frame(splits, origin=splits.transmitter)

    def learn(stage: str, links: Links) -> dict:
        draw = link_batches(config, splits, links)

        def loss(rng: Generator) -> Tensor:
            batch = draw(rng)
            return position_loss(
                model(batch.rays), model.to_local(batch.position), config.plus.likelihood_weight
            )

        return fit(
            model, loss, lambda: model.validate(splits), config.schedule, folder, config.seed, prefix + stage
        )

    logs = [learn("training", splits.training)]
    if config.plus.self_training:
        logs.append(learn("self-training", with_guessed_labels(model, splits)))
    calibrate(model, splits)
    return model, {"stages": logs, "transmitter": splits.transmitter.round(3).tolist()}


def train_map(config: TrainConfig, given: Splits, folder: Path, prefix: str = "") -> tuple[MappedPlus, dict]:
    """The network, and then one station's radio map. Of that, only the small scorer of its matches learns."""
    from common.training.loop import fit
    from geonr_psw.plus import map_training
    from geonr_psw.plus.diagnosis import check_unlabelled
    from geonr_psw.plus.map_settings import calibrate_map

    splits = map_training.as_surveyed(given)
    network, facts = train_network(config, splits, folder, prefix)
    network.calibrate_radius(splits)
    model, folds = map_training.with_map(network, splits, given), map_training.held_out_maps(splits)

    steps = max(1, round(SCORER_STEPS * config.schedule.steps))
    schedule = Schedule(steps=steps, learning_rate=0.01, validations=2, mixed_precision=False)
    loss, validate = (
        map_training.scorer_loss(model, splits, folds),
        map_training.scorer_validator(model, splits),
    )
    facts["radio_map"] = fit(
        model.scorer, loss, validate, schedule, folder, config.seed, f"{prefix}radio-map"
    )
    calibrate_map(model, splits, folds)
    model.station_rotation[:] = model.tensor(given.station.rotation)
    if (config.plus.self_training or splits.training.from_map.any()) and len(given.unlabelled):
        check_unlabelled(model, given)
        map_training.add_guessed_links(model, splits, given.unlabelled)
    return model, facts | {"station_turn_deg": round(given.station.turn_deg, 2)}


def train_stations(config: TrainConfig, splits: Splits, folder: Path) -> tuple[Method, dict]:
    from geonr_psw.plus.stations import SeveralStations

    own = [splits.at(name) for name in config.stations]  # a fault in any of them shows before training
    members, facts = zip(
        *(train_map(config, each, folder, f"{number}-") for number, each in enumerate(own, 1))
    )
    stages = [stage for each in facts for stage in each.pop("stages")]
    model = SeveralStations(config, list(members)).to(members[0].origin.device)
    return model, {"stages": stages, "stations": dict(zip(config.stations, facts))}


def as_begun(config: TrainConfig) -> TrainConfig:
    """A run in `--out` that was begun before there was a radio map is finished without one."""
    from common import runs

    if not (config.mapped and config.out and (config.out / runs.RECORD).exists()):
        return config
    begun = runs.read_record(config.out).get("config", {}).get("plus", {})
    return replace(config, plus=replace(config.plus, radio_map="radio_map" in begun))


def main(config: TrainConfig) -> Path:
    """Train, or find a finished run with the same options, data and code, and return its folder."""
    from common.runs.code import code_hash
    from geonr_psw import familiarity
    from geonr_psw.dataset.splits import with_station_names
    from geonr_psw.experiment import experiment

    config = replace(as_begun(config), paper=replace(config.paper, layout=config.paper.canonical_layout()))
    config = with_station_names(config, several=config.mapped)
    name, model_class = METHODS[config.model][0], config.model_class
    train: Callable[..., tuple[Method, dict]]
    if config.model == "paper":
        train, others = train_paper, ["train_network", "train_map", "train_stations"]
        variants = {"head_shots": "geonr_psw.model.few_shot"}
    else:
        train = train_stations if len(config.stations) > 1 else train_map if config.mapped else train_network
        others, variants = ["train_paper"], {"tracking": "geonr_psw.plus.tracker"}

    def train_and_remember(config: TrainConfig, splits: Splits, folder: Path) -> tuple[Method, dict]:
        if not config.mapped:
            familiarity.remember(splits, folder)
        return train(config, splits, folder)

    code = code_hash(f"{__package__}.train", *variants.values(), without=others)
    minutes = max(1, len(config.stations)) * config.schedule.steps * SECONDS_A_STEP[config.model] / 60
    needs = f"About {minutes:.0f} minutes on two cores, and {PREREQUISITES[config.model]}."
    return experiment(config, name, model_class, train_and_remember, code, PRETRAINED, needs, variants).run()


if __name__ == "__main__":
    with one_line_errors():
        for options in parse_each(TrainConfig, PRESETS):
            print(main(options))
