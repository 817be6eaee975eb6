"""Trained models from run folders."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from common import runs
from common.config import from_record
from common.errors import InputError
from common.training.hardware import pick_device
from common.training.weights import load_weights
from geonr_psw.config import METHODS, PRETRAINED, TrainConfig
from geonr_psw.dataset.links import LOS, Links, are_level, levelled
from geonr_psw.method import Method


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    record: dict[str, Any]
    config: TrainConfig

    def load_model(self, device: str = "auto") -> Method:
        model = resolve_name(self.config.model_class)(self.config)
        load_weights(model, self.folder)
        return model.to(pick_device(device)).eval()

    def unknown_stations(self, links: Links) -> list[str]:
        """A lone station needs no name, in the file or in the model."""
        known = self.config.stations
        return [] if not known and not links.by_station else [s for s in links.stations if s not in known]

    def as_trained(self, links: Links, source: Path | str) -> Links:
        """With the model's stations and rays. A model of estimated rays has never seen a line-of-sight flag."""
        known, unknown = self.config.stations, self.unknown_stations(links)
        if unknown and len(unknown) == len(links.stations):
            knows = f"knows {', '.join(known)}" if known else "has one station, without a name"
            raise InputError(
                f"{source}: is from the station{'s' * (len(unknown) > 1)} {', '.join(unknown)}, but the model {knows}"
            )
        if len(known) > 1 and not links.stations:
            raise InputError(f"{source}: needs a station column, since the model knows {', '.join(known)}")
        level = self.record.get("level")  # earlier records don't say
        if links.heard.any() and are_level(links.rays) and level is False:
            raise InputError(f"{source}: has no zenith angles, but the model was trained with them")

        def change(rays: np.ndarray) -> np.ndarray:
            rays = rays[:, : self.config.rays].copy()
            rays[..., LOS] *= self.config.impairment == "none"
            return levelled(rays) if level else rays

        return (links.at(known) if known and links.stations else links).with_rays(change)


def open_checkpoint(name: str | Path) -> Checkpoint:
    folder, record = runs.open_run(name, PRETRAINED, [method for method, _ in METHODS.values()])
    return Checkpoint(folder, record, from_record(TrainConfig, record["config"], folder / runs.RECORD))
