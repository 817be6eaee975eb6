"""The options of `glocfm.train`. Imports no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from common.config import RunOptions, Schedule
from common.errors import InputError

PRESETS = Path(__file__).parent / "configs"
PRETRAINED = Path(__file__).parent / "pretrained"


@dataclass(frozen=True)
class ModelConfig:
    grid: int = 12
    """N: candidates along x and along y."""
    grid_heights: int = 4
    scene_points: int = 256
    taps: int = 20
    scene_width: int = 32
    reflection_width: int = 16
    width: int = 64
    rf_layers: int = 1
    fusion_layers: int = 2
    reflections: bool = True
    learned_scoring: bool = True
    profile_pooling: bool = True
    """Departure from Eq. 16: pool taps by the candidate's predicted delay profile, not by free weights."""
    relative_position: bool = True
    """Departure from Eq. 17: embed each receiver's position relative to the candidate."""
    residual_score: bool = True
    """Departure from Eq. 18: the score is a correction to the summed cosine."""
    shortlist: int = 24
    """Departure from Eq. 19: score only this many candidates, the best by cosine. 0 scores them all."""

    def __post_init__(self) -> None:
        if min(self.grid, self.grid_heights, self.taps) < 1 or not 16 <= self.scene_points <= 256:
            raise InputError("the grid and the taps must be positive, and scene points from 16 to 256")


@dataclass(frozen=True)
class IndoorOptions(RunOptions):
    """What GLocFM and the indoor baselines share."""

    data: Path | None = None
    """A folder of captured rooms, or of NeRF². By default, the built-in rooms."""
    dataset: Literal["rooms", "wide", "nerf2", "nerf2-blocked"] = "rooms"
    """`wide` adds larger rooms and other radios. For NeRF², this chooses the split."""
    labels: float = 1.0
    """The share of NeRF²'s training samples to use."""
    impairment: str = "none"
    """none, field, or one part of field. Applied in training and validation."""
    array: int = 4
    """Antennas along each side of the built-in rooms' arrays."""
    bandwidth_mhz: float = 80.0
    batch_size: int = 128
    seed: int = 0


@dataclass(frozen=True)
class TrainConfig(IndoorOptions):
    """Train GLocFM or GLocFM+."""

    start_from: str = ""
    """Fine-tune the weights of this preset, or of this run folder."""
    model: ModelConfig = ModelConfig()
    priors: Schedule = Schedule(steps=0)
    """Stage 1: the scene encoder and priors, under the cosine score."""
    scorer: Schedule = Schedule(steps=0)
    """Stage 2: the learned scorer, with the priors fixed."""
    joint: Schedule = Schedule(steps=0)
    """Stage 3: everything, on Eq. 20."""
