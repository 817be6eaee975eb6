import os
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from common.config import load_preset
from geonr_psw.config import PRESETS, TrainConfig


@pytest.fixture
def toy(tmp_path):
    """Makes toy-size options that write under tmp_path."""

    def make(preset="paper", paper=None, **changes):
        config = load_preset(TrainConfig, PRESETS, preset, quick=True)
        return replace(
            config, root=tmp_path, device="cpu", paper=replace(config.paper, **(paper or {})), **changes
        )

    torch.manual_seed(0)
    return make


@pytest.fixture
def brief(toy):
    """Makes options for GeoNR-PSW+ with a small network and few steps, but a radio map of every link."""

    def make(data, **changes):
        config = toy("plus", data=data, **changes)
        plus, schedule = (
            replace(config.plus, width=16, rounds=2),
            replace(config.schedule, steps=150, validations=1),
        )
        return replace(config, quick=False, batch_size=32, plus=plus, schedule=schedule)

    return make


@pytest.fixture
def chanformer():
    path = Path(os.environ.get("OUTSIDE_DATA", "absent")) / "chanformer"
    if not path.is_dir():
        pytest.skip("needs ChanFormer in the folder that OUTSIDE_DATA names")
    return path
