"""Score a method before and after calibration, for the tables: `python -m glocfm.calibration.score`.

Each room is calibrated on its own samples, and every method in the process gets that one calibration.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from common.cli import one_line_errors, parse, say
from common.config import from_dict
from common.runs.code import code_hash
from common.runs.experiment import Experiment
from common.training.hardware import pick_device
from glocfm.calibration.beamformers import Beamformer
from glocfm.calibration.benchmark import calibration, labelled, rooms_of, shipped
from glocfm.calibration.site import SiteFit
from glocfm.calibration.trust import REVIEWED_SAMPLES, review_fit, spread
from glocfm.checkpoints import open_checkpoint
from glocfm.config import PRETRAINED, DataOptions
from glocfm.dataset.channels import clock_advance_m, restart_clocks
from glocfm.dataset.rooms import Batch
from glocfm.dataset.scene import Scene, as_tensor
from glocfm.dataset.splits import Splits
from glocfm.method import Fixes
from glocfm.plus.network import GLocFMPlus
from glocfm.prediction import Condition, predict

UNTRAINED = {"beamforming": Beamformer(), "music": Beamformer(sources=1)}


@dataclass(frozen=True)
class Options(DataOptions):
    """Score a method on whole rooms. In --score, labels=N calibrates first, with N known positions."""

    method: str = "locate"
    """Shipped weights, beamforming, music, or MODULE:CLASS of a baseline that needs no training."""
    stored_data: str = ""
    """Without --data, the dataset whose stored predictions to use."""


class Scoring(Experiment):
    def announce(self, folder: Path, conditions: list[dict[str, str]], source: str, published: bool) -> None:
        super().announce(folder, conditions, source.replace("trained", "scored"), published)


@dataclass
class AsLocated:
    """GLocFM+ as `glocfm.locate` runs it, a batch standing for a file."""

    model: GLocFMPlus
    stated_m: float = 0.0
    takes_mixed_arrays = True

    def basis(self, *arguments: Any) -> Any:
        return self.model.basis(*arguments)

    def prepare(self, scene: Scene) -> Scene:
        return scene

    def __call__(self, scene: Scene, channels: Tensor, *height: Tensor) -> Fixes:
        prepared, rows = self.model.prepare(scene), spread(len(channels), REVIEWED_SAMPLES)
        few, free, radio = channels[rows], prepared, prepared.search.band.as_radio()
        advance_m = clock_advance_m(radio, few)
        if scene.radio.synchronised:
            few, free = restart_clocks(radio, few), self.model.prepare(scene.with_free_clocks())
        response, rule = review_fit(
            self.model, free, scene, few, advance_m, self.stated_m, *(z[rows] for z in height)
        )
        if response:
            offsets_hz = radio.offsets_hz + scene.radio.offsets_hz.mean()
            channels = channels / as_tensor(response.at(offsets_hz), channels.device)[:, None]
        fixes = self.model(prepared, channels, *height)
        radius90 = rule(fixes.radius90.cpu().numpy(), fixes.position.cpu().numpy(), scene.bounds)
        return Fixes(fixes.position, radius90=torch.from_numpy(radius90))


def corrected(fit: SiteFit, batch: Batch) -> Batch:
    channels = batch.channels / as_tensor(fit.gains, batch.channels.device)[..., None]
    return replace(batch, scene=replace(fit.scene, radio=batch.scene.radio), channels=channels)


def score(method: Any, options: DataOptions, setting: dict[str, str]) -> pd.DataFrame:
    """Labelled samples are not scored. Where they are half of a room, the halves take turns."""
    condition = from_dict(Condition, {key: x for key, x in setting.items() if key != "labels"}, "--score")
    device, labels = pick_device(options.device), int(setting.get("labels", 0))
    # A calibration never uses the clocks, so a site with a shared one gets the same.
    unclocked = replace(
        condition, impairment=condition.impairment.removesuffix("-synchronised"), clocks="free"
    )
    tables = []
    for number, room in enumerate(rooms_of(options, condition.split)):
        for fold in range(2 if 2 * labelled(room, labels, 0).sum() >= len(room.positions) else 1):
            correct: Callable[[Batch], Batch] | None = None
            stated_m = 0.0
            if "labels" in setting:
                fit = calibration(options, unclocked, number, labels, fold)
                correct, stated_m = partial(corrected, fit), fit.error_m
            scored: Any = AsLocated(method, stated_m) if isinstance(method, GLocFMPlus) else method
            tables.append(predict(scored, [room], device, condition, correct)[~labelled(room, labels, fold)])
    table = pd.concat(tables, ignore_index=True)
    table.attrs.clear()
    return table


def main(config: Options) -> Path:
    options = DataOptions(data=config.data, quick=config.quick, device=config.device)
    modules, method = [f"{__package__}.score"], UNTRAINED.get(config.method)
    if ":" in config.method:
        modules.append(config.method.partition(":")[0])
        method = resolve_name(config.method)(width=0).to(pick_device(config.device))
    elif method is None:
        method = shipped(config.method, config.device)
        modules.append(type(method).__module__)
    splits, absent = Splits(options), bool(config.stored_data and not config.data)
    return Scoring(
        config,
        config.name or config.method,
        config.stored_data if absent else splits.name,
        "" if absent else splits.hash,
        code_hash(*modules),
        PRETRAINED,
        "There is nothing to learn; calibrating takes a few seconds a room.",
        lambda folder, start: {"stages": []},
        lambda folder, setting: score(method, options, setting),
        open_checkpoint(config.method if config.method in ("paper", "plus") else "locate").folder,
    ).run()


if __name__ == "__main__":
    with one_line_errors():
        say(f"Run folder: {main(parse(Options))}")
