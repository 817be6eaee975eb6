"""python -m glocfm.generate"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from common.cli import one_line_errors, parse, parse_shard, say
from common.errors import InputError
from glocfm.simulate.protocol import DATASETS


@dataclass(frozen=True)
class Options:
    """Trace the built-in rooms or, with --scene, labelled channels in your own mesh. Needs Sionna RT."""

    dataset: Literal["rooms", "wide"] = "rooms"
    out: Path | None = None
    """By default outputs/data, or with --scene outputs/captures. Rooms that are already there are kept."""
    shard: str = "1/1"
    """I/N: trace only every N-th built-in room, starting with the I-th."""
    scene: Path | None = None
    """A mesh, Sionna scene or DXF plan; metres, z up."""
    receivers: Path | None = None
    """With --scene: receivers.yaml."""
    ceiling_height: float | None = None
    """With a 2D plan as --scene: the height of its walls in metres."""
    samples: int = 1024
    """With --scene: the number of transmitters."""
    subcarriers: int = 64
    """With --scene, unless receivers.yaml lists them."""
    seed: int = 0
    """With --scene: chooses the transmitters and the noise."""


def main(options: Options) -> None:
    # Imported here, so that --help doesn't wait for torch.
    from glocfm.readers.survey import read_survey
    from glocfm.simulate import builtin
    from glocfm.simulate.own_scene import trace_own_scene

    if (options.scene is None) != (options.receivers is None):
        raise InputError("--scene and --receivers go together")
    if options.scene and options.receivers:
        out = options.out or Path("outputs/captures")
        survey = read_survey(options.receivers)
        if options.ceiling_height is not None:
            survey = replace(survey, ceiling_height=options.ceiling_height)
        sizes = (options.samples, options.subcarriers, options.seed)
        trace_own_scene(options.scene, survey, options.receivers, out / options.scene.stem, *sizes)
        say(f"Fine-tune on it with: python -m glocfm.train --data {out} --out runs/{options.scene.stem}")
        return
    out, shard = options.out or Path("outputs/data"), parse_shard(options.shard)
    for split in ("test", "val", "train"):
        count = sum(len(builtin.generate(name, split, out, shard)) for name in DATASETS[options.dataset])
        say(f"{options.dataset} {split}: {count} rooms are ready")


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))
