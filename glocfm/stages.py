"""The published model's three training stages."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from common.training import fit
from glocfm.config import TrainConfig
from glocfm.dataset.rooms import TrainingSet
from glocfm.model.network import GLocFM


def train_in_stages(
    model: GLocFM, data: TrainingSet, validate: Callable[[], dict], config: TrainConfig, folder: Path
) -> list[dict[str, Any]]:
    def loss(stage: str, rng: np.random.Generator) -> Tensor:
        batch = data.draw(rng, config.batch_size)
        with torch.set_grad_enabled(stage != "scorer"):
            site = model.prepare(batch.scene)
        error = (model(site, batch.channels).position - batch.positions).norm(dim=-1)
        # Early on, Eq. 20's square would let a few gross errors drown the rest.
        return error.square().mean() if stage == "joint" else error.mean()

    logs = []
    for stage, schedule in {"priors": config.priors, "scorer": config.scorer, "joint": config.joint}.items():
        if schedule.steps and (model.scorer or stage != "scorer"):
            model.cosine_only = stage == "priors"
            logs.append(fit(model, partial(loss, stage), validate, schedule, folder, config.seed, stage))
    model.cosine_only = False
    return logs
