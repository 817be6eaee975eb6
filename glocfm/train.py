"""Train GLocFM or GLocFM+: `python -m glocfm.train --preset paper`.

The functions import what they use, which keeps --help instant and each model's code out of the other's runs.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from common.cli import one_line_errors, parse, say
from common.config import RunOptions, load_parent
from glocfm.config import METHODS, PRESETS, PRETRAINED, TrainConfig

if TYPE_CHECKING:
    from numpy.random import Generator
    from torch import Tensor

    from common.runs.experiment import Experiment
    from glocfm.dataset.splits import Splits

STEPS_A_MINUTE = 330  # on two cores
KNOWN_HEIGHT_SHARE = 0.12
VERDICT_WEIGHT, JUDGE_BATCH = 0.3, 512


def train_paper(config: TrainConfig, splits: Splits, folder: Path, start: Path | None) -> tuple[Any, dict]:
    """Three stages: the priors under the cosine score, the scorer alone, and everything."""
    import torch

    from common.training.loop import fit
    from glocfm.experiment import start_model
    from glocfm.model.loss import stage_loss
    from glocfm.model.network import GLocFM
    from glocfm.prediction import gflop, validate

    model, device = start_model(GLocFM(config.model), config, start)
    batches = splits.batches(model.basis, device)

    def loss(stage: str, rng: Generator) -> Tensor:
        batch = batches.draw(rng, config.batch_size)
        with torch.set_grad_enabled(stage != "scorer"):
            prepared = model.prepare(batch.scene)
        return stage_loss(stage, model(prepared, batch.channels), prepared.spacing, batch.positions)

    logs, check = [], partial(validate, model, splits["val"], device, config.impairment)
    for stage, schedule in {"priors": config.priors, "scorer": config.scorer, "joint": config.joint}.items():
        if schedule.steps and (model.scorer or stage != "scorer"):
            model.cosine_only = stage == "priors"
            logs.append(fit(model, partial(loss, stage), check, schedule, folder, config.seed, stage))
    return model, {"stages": logs, "gflop": gflop(model, splits["val"][0], device)}


def train_plus(config: TrainConfig, splits: Splits, folder: Path, start: Path | None) -> tuple[Any, dict]:
    """Two stages: everything, and then the judge alone. The radius is calibrated last."""
    import torch

    from common.training.loop import fit
    from glocfm.dataset.rooms import TrainingSet
    from glocfm.experiment import start_model
    from glocfm.plus.network import GLocFMPlus, Hypotheses
    from glocfm.plus.training import calibrate, gather_cases, refinement_loss, verdict_loss
    from glocfm.plus.variety import RoughenedTrainingSet, VariedTrainingSet
    from glocfm.prediction import gflop, validate

    model, device = start_model(GLocFMPlus(config.plus), config, start)
    kind, impairments = TrainingSet, [config.impairment]
    if config.varied and not config.data:
        kind, impairments = VariedTrainingSet, ["none", "field", "hardware"]
    elif config.varied and config.impairment == "none":
        kind, impairments = RoughenedTrainingSet, ["none", "field", "coupling"]
    batches = splits.batches(model.basis, device, kind)

    def explore(rng: Generator) -> tuple[Hypotheses, Tensor]:
        batch = batches.draw(rng, config.batch_size)
        height = batch.positions[:, 2] if config.varied and rng.uniform() < KNOWN_HEIGHT_SHARE else None
        return model.explore(model.prepare(batch.scene), batch.channels, height), batch.positions

    def refiner_loss(rng: Generator) -> Tensor:
        found, truth = explore(rng)
        return refinement_loss(found, truth) + VERDICT_WEIGHT * verdict_loss(model, *found.outcome, truth)

    def judge_loss(rng: Generator) -> Tensor:
        rows = torch.randint(len(cases[0]), (JUDGE_BATCH,), device=device)
        return verdict_loss(model, *(values[rows] for values in cases))

    check = partial(validate, model, splits["val"], device, *impairments)
    logs = [fit(model, refiner_loss, check, config.refiner, folder, config.seed, "refiner")]
    if config.judge.steps:
        cases = gather_cases(explore, config.judged_rooms, config.seed)
        logs.append(
            fit(model, judge_loss, check, config.judge, folder, config.seed, "judge", criterion="pinball")
        )
    calibrate(model, splits["val"], impairments)
    return model, {"stages": logs, "gflop": gflop(model, splits["val"][0], device)}


def starting_point(name: str, options: RunOptions, shipped: bool = False) -> Experiment | Path | None:
    """What `start_from` names: a preset, to be run as `options` are unless its `shipped` weights will do, or a run."""
    from glocfm.checkpoints import open_checkpoint

    if (PRESETS / f"{name}.yaml").exists() and not shipped:
        return plan(load_parent(TrainConfig, PRESETS, name, options))
    return open_checkpoint(name).folder if name else None


def plan(config: TrainConfig) -> Experiment:
    from common.runs.code import code_hash
    from glocfm.dataset.splits import Splits
    from glocfm.experiment import experiment
    from glocfm.plus.limits import check_supported

    is_paper, splits = config.method == "GLocFM", Splits(config)
    if config.data and not is_paper:
        for room in splits["train"]:
            check_supported(room.scene, f"{config.data}: room {room.name}")
    train, other = (train_paper, train_plus) if is_paper else (train_plus, train_paper)
    build = partial(resolve_name(METHODS[config.method]), config.model if is_paper else config.plus)
    code = code_hash(f"{__package__}.train", without=[other.__name__])
    steps = sum(stage.steps for stage in (config.priors, config.scorer, config.joint, config.refiner))
    needs = f"It takes about {max(1, round(steps / STEPS_A_MINUTE))} minutes on two cores. {splits.needs}"
    parent = starting_point(config.start_from, config, shipped=bool(config.data))
    return experiment(config, config.method, build, train, code, PRETRAINED, needs, parent, splits)


def main(config: TrainConfig) -> Path:
    """Train, or find a finished run with the same options, data and code, and return its folder."""
    return plan(config).run()


if __name__ == "__main__":
    with one_line_errors():
        say(f"Run folder: {main(parse(TrainConfig, PRESETS, preset_with_data='plus'))}")
