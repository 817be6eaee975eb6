"""The options of `glocfm.train`. Imports no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from common.config import RunOptions, Schedule
from common.errors import InputError

PRESETS = Path(__file__).parent / "configs"
PRETRAINED = Path(__file__).parent / "pretrained"
RIVALS = Path(__file__).parent / "data" / "errors.csv.gz"  # Table 1's methods, sample by sample
# Each model's class, which is imported only when it is used.
METHODS = {"GLocFM": "glocfm.model.network:GLocFM", "GLocFM+": "glocfm.plus.network:GLocFMPlus"}


@dataclass(frozen=True)
class PaperConfig:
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
    tap_exponent: float = 1.0
    """Eq. 15 weighs each tap by its power to this exponent. Below 1, weak reflections count for more."""
    learned_scoring: bool = True
    profile_pooling: bool = True
    """Departure from Eq. 16: pool taps by the candidate's predicted delay profile, not by free weights."""
    relative_position: bool = True
    """Departure from Eq. 17: embed each receiver's position relative to the candidate."""
    residual_score: bool = True
    """Departure from Eq. 18: the score is a correction to the summed cosine."""
    shortlist: int = 24
    """Departure from Eq. 19: score only this many candidates, the best by cosine. 0 scores them all."""
    gradient_candidates: int = 0
    """Estimate the gradient, without bias, from this many of a sample's scored candidates. 0 uses them all."""

    def __post_init__(self) -> None:
        if min(self.grid, self.grid_heights, self.taps) < 1 or not 16 <= self.scene_points <= 256:
            raise InputError("the grid and the taps must be positive, and scene points from 16 to 256")


@dataclass(frozen=True)
class PlusConfig:
    steps: int = 3
    """Refinement steps."""
    settled_m: float = 0.0
    """Outside training, a start takes no more steps after one this short."""
    starts: int = 4
    """The most starting points to refine for a sample."""
    training_candidates: int = 5000
    """The most places that the search tries while training. Fewer make a step faster, and its starts rougher."""
    paths: int = 12
    """Paths fitted for each link."""
    reflection_order: Literal[0, 1, 2] = 2
    shadows: bool = True
    """Work out which paths the panels block."""
    diffuse_model: bool = True
    """Expect diffuse multipath only after the direct path, instead of white noise."""
    equalise: bool = False
    """Estimate each receiver's filter along the way, and undo it."""
    path_width: int = 32
    width: int = 64


@dataclass(frozen=True)
class DataOptions(RunOptions):
    """What GLocFM and the indoor baselines share."""

    data: Path | None = None
    """A folder of captured rooms. By default, the built-in ones."""
    dataset: Literal["rooms", "wide", "shipped"] = "rooms"
    """`wide` adds larger training rooms, and ones with receivers on the ceiling.

    `shipped` traces none: 14 of the validation rooms train instead.
    """
    impairment: str = "none"
    """none, installed, field, or one part of field. Applied in training and validation."""
    array: int = 4
    """Antennas along each side of the built-in rooms' arrays."""
    bandwidth_mhz: float = 80.0
    batch_size: int = 128
    seed: int = 0

    def __post_init__(self) -> None:
        if self.batch_size < 1 or self.seed < 0:
            raise InputError("--batch-size must be positive, and --seed not negative")


@dataclass(frozen=True)
class TrainConfig(DataOptions):
    """Train GLocFM or GLocFM+. With --data, fine-tune the shipped weights on your own rooms."""

    method: Literal["GLocFM", "GLocFM+"] = "GLocFM"
    start_from: str = ""
    """Fine-tune the weights of this preset, or of this run folder."""
    model: PaperConfig = PaperConfig()
    priors: Schedule = Schedule(steps=0)
    """GLocFM's first stage: the scene encoder and priors, under the cosine score."""
    scorer: Schedule = Schedule(steps=0)
    """Its second: the learned scorer, with the priors fixed."""
    joint: Schedule = Schedule(steps=0)
    """Its third: everything, on Eq. 20."""
    plus: PlusConfig = PlusConfig()
    refiner: Schedule = Schedule(steps=0)
    """GLocFM+'s first stage: everything."""
    judge: Schedule = Schedule(steps=0)
    """Its second: the choice among starts and the radius, on refined samples from many rooms at once."""
    judged_rooms: int = 1000
    """The batches that are refined for that stage."""
    varied: bool = False
    """Train GLocFM+ on a mixture of radios, receivers, headings, clocks, maps and impairments."""

    def unused(self) -> set[str]:
        return (
            {"plus", "refiner", "judge", "judged_rooms", "varied"}
            if self.method == "GLocFM"
            else {"model", "priors", "scorer", "joint"}
        )
