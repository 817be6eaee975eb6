"""The options of `train` and `generate`, part of which the outdoor baselines share. Imports no torch."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from common.config import RunOptions, Schedule
from common.errors import InputError

PACKAGE = Path(__file__).resolve().parent
PRESETS, STREETS, PRETRAINED = PACKAGE / "configs", PACKAGE / "data" / "streets", PACKAGE / "pretrained"
RIVALS = PACKAGE / "data" / "errors.csv.gz"  # Table 4's methods, link by link
WITH_MAP = "+map"  # after the name of a dataset that trains with a map's links
MAX_RAYS, MAX_STATIONS = 25, 16
MAX_TRACED = 300_000  # links × stations, which keeps the table within what the reader takes
Impairment = Literal["none", "estimated", "unknown-clock", "unknown-heading", "unknown-both"]
# Each model's name in tables, and its class. It is imported only when it is used.
METHODS = {
    "paper": ("GeoNR-PSW", "geonr_psw.model.network:GeoNRPSW"),
    "plus": ("GeoNR-PSW+", "geonr_psw.plus.model:GeoNRPSWPlus"),
}


@dataclass(frozen=True)
class DataOptions(RunOptions):
    """What every outdoor method takes."""

    data: Path | None = None
    """A Raymobtime folder, a ChanFormer folder or a ray table. By default, the shipped streets."""
    map: Path | None = None
    """A ray table that geonr_psw.generate traced in a map of the site. Its links train beside those of --data."""
    stations: tuple[str, ...] = ()
    """The stations to use, of those that a ray table names. By default, all."""
    band: str = "60"
    """The carrier in GHz, for a Raymobtime folder. The streets have 2.8 and 60."""
    impairment: Impairment = "none"
    """`estimated` adds a receiver's errors to the rays: afresh in training, with a fixed seed elsewhere.
    The others also count delays from the first ray, or give arrivals in the vehicle's frame, or both."""
    labels: float = 1.0
    """The share of training and validation links whose position the method may see."""
    rays: int = 10
    """The strongest rays kept of each link."""
    seed: int = 0
    batch_size: int = 64
    schedule: Schedule = Schedule()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\d+(\.\d+)?", self.band):
            raise InputError(f"--band {self.band}: must be a number of GHz, such as 60")
        object.__setattr__(self, "band", f"{float(self.band):g}")
        if not 0 <= self.labels <= 1:
            raise InputError(f"--labels {self.labels}: must be a share from 0 to 1")
        if not 1 <= self.rays <= MAX_RAYS or self.batch_size < 1 or self.seed < 0:
            raise InputError(f"--rays must be 1 to {MAX_RAYS}, --batch-size positive and --seed not negative")


@dataclass(frozen=True)
class PaperConfig:
    """The published model."""

    layout: str = "4*0_2_4*0_2_4"
    """Table 7's G*F*C: GPT-2 blocks, then the places of fine and of coarse adapters. `4**` has none."""
    backbone: Literal["pretrained", "random", "none"] = "pretrained"
    kalman: Literal["ekf", "ukf", "none"] = "ekf"
    residual_only: bool = False
    """Keep only Eq. 1's residual, without the filtered estimate."""
    bins: int = 256
    """Words a field. 0 feeds the normalised values in without a vocabulary."""
    cue: bool = True
    """Name the band and give a reasoning cue in the prompt."""
    shots: int = 1
    """Exemplars in the prompt."""
    shared_exemplars: bool = False
    """In training, show all of a batch's queries the same exemplars, which halves GPT-2's work."""
    adapter_rank: int = 24
    loss: Literal["mse", "distance"] = "mse"
    """Eq. 6, or the mean distance that the baselines train on."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([1-9]|1[0-2])(\*(\d+(_\d+)*)?){2}", self.layout):
            raise InputError(f"layout {self.layout}: expected G*F*C with G from 1 to 12, as in 4*0_2_4*0_2_4")
        if self.residual_only and self.kalman == "none":
            raise InputError("there is no residual without a Kalman filter")
        if not 0 <= self.shots <= 16 or self.bins < 0 or self.bins == 1 or self.adapter_rank < 1:
            raise InputError("shots must be 0 to 16, bins 0 or at least 2, and the adapter rank positive")

    def places(self) -> tuple[int, list[int], list[int]]:
        """The depth G, and the fine and coarse places: i < G is before block i, G is after the last."""
        depth, *lists = self.layout.split("*")
        fine, coarse = (sorted({int(i) for i in x.split("_") if i and int(i) <= int(depth)}) for x in lists)
        return int(depth), fine, coarse

    def canonical_layout(self) -> str:
        """The layout without the places that are ignored, so that equal models share a run."""
        depth, fine, coarse = self.places()
        return "*".join([str(depth), "_".join(map(str, fine)), "_".join(map(str, coarse))])


@dataclass(frozen=True)
class PlusConfig:
    """GeoNR-PSW+."""

    width: int = 64
    rounds: int = 3
    """Times that the rays are weighed and the position is solved for."""
    layers: int = 1
    """Transformer layers a round."""
    geometry: bool = True
    """Solve the rays' geometric constraints. Without them the network only regresses corrections."""
    offsets: bool = True
    """Solve for the receiver's clock offset and heading too."""
    augment: bool = True
    """Drop weak rays and disturb powers in training, as another band would."""
    fresh_noise: bool = True
    """Draw the rays' errors anew for every batch."""
    consensus: bool = True
    """Where rays are exact, finish with their geometric consensus, if it helps on validation data."""
    radio_map: bool = False
    """After the network, map the training links' rays, and weigh the places round each fix by that map."""
    self_training: bool = False
    """With --labels below 1, train for as long again, with the tracker's fixes as the missing labels."""
    likelihood_weight: float = 0.4


@dataclass(frozen=True)
class TrainConfig(DataOptions):
    """Train GeoNR-PSW (--preset paper) or GeoNR-PSW+ (--preset plus).

    `--each OPTION=A,B` repeats the command for each value, in one process; `--shard I/N` takes a share.
    """

    model: Literal["paper", "plus"] = "paper"
    paper: PaperConfig = PaperConfig()
    plus: PlusConfig = PlusConfig()

    def unused(self) -> set[str]:
        return {"paper", "plus"} - {self.model}

    @property
    def mapped(self) -> bool:
        return self.model == "plus" and self.plus.radio_map

    @property
    def model_class(self) -> str:
        if self.mapped and len(self.stations) > 1:
            return "geonr_psw.plus.stations:SeveralStations"
        return "geonr_psw.plus.mapped:MappedPlus" if self.mapped else METHODS[self.model][1]


@dataclass(frozen=True)
class GenerateOptions:
    """Trace your own map into a ray table or, without --scene, the street dataset. Repeat it to resume."""

    scene: Path | None = None
    """A Sionna XML file, a mesh, or the name of a scene that ships with Sionna, such as munich."""
    stations: Path | None = None
    """A YAML file with the carrier and the stations, and optionally the receivers' area and heights."""
    out: Path | None = None
    """By default site.csv or, for the streets, the folder outputs/streets."""
    links: int = 15_000
    """Places to trace in your map."""
    episodes: int = 50
    """Of the streets."""
    scenes: int = 40
    """Snapshots an episode, one second apart."""
    seed: int = 0
    """Fixes the places, or the streets' city and traffic."""
    max_depth: int = 3
    """Interactions a path, of which one may be a diffraction."""
    launched_rays: int = 150_000
    shard: str = "1/1"
    """I/N: trace every Nth part, from the Ith. The shard that ends last writes the CSV files."""

    def __post_init__(self) -> None:
        if (
            min(self.links, self.episodes, self.scenes, self.max_depth, self.launched_rays) < 1
            or self.seed < 0
        ):
            raise InputError("the counts must be positive, and the seed not negative")
        if (self.scene is None) != (self.stations is None):
            raise InputError("--scene and --stations go together")
