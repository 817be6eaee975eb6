"""Locate links: `python -m geonr_psw.locate --checkpoint runs/site --rays new.csv --out positions.csv`.

from geonr_psw.locate import locate

positions = locate("runs/site", "new.csv")  # a DataFrame: link, x, y, z, radius90, note
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from common.cli import one_line_errors, parse, say
from common.errors import InputError

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame

    from geonr_psw.dataset.links import Links
    from geonr_psw.method import Method
    from geonr_psw.plus.posterior import Posterior

COLUMNS = ["link", "x", "y", "z", "radius90", "note"]
NO_RAYS, UNEXPLAINED = "no rays", "outside the trained area: no surveyed place explains the rays"
UNKNOWN_STATION = "the model does not know station {}, whose rays are left out"


@dataclass(frozen=True)
class Options:
    """Write a position and its 90% radius for every link of a ray table."""

    checkpoint: Path
    """A run that was trained on this site, or the name of a shipped model such as plus-60-estimated."""
    rays: Path
    """A ray table."""
    out: Path | None = None
    """By default, positions.csv."""
    plot: Path | None = None
    """Also draw the positions and, with a radio map, one link's posterior, to a PNG, PDF or SVG file."""
    plot_link: str | None = None
    """That link's name. By default, the first with rays."""
    tracking: bool = True
    """With a plus model, fuse the fixes of links that have a track and a time."""
    device: str = "auto"


@dataclass(frozen=True)
class Located:
    table: "DataFrame"
    heard: "ndarray"
    """Which links have rays that the model takes."""
    model: "Method"
    posterior: "Posterior | None"
    """With a radio map, a row for each of those."""


def locate(
    checkpoint: Path | str, rays: Path | str, tracking: bool = True, device: str = "auto"
) -> "DataFrame":
    """A row for every link, in the file's order. One that cannot be located has NaN and a note."""
    return locate_file(checkpoint, rays, tracking, device).table


def locate_file(checkpoint: Path | str, rays: Path | str, tracking: bool, device: str) -> Located:
    import numpy as np
    import pandas as pd

    from geonr_psw.checkpoints import open_checkpoint
    from geonr_psw.dataset.links import LENGTH
    from geonr_psw.readers import ray_table

    given, run = ray_table.read(Path(rays)), open_checkpoint(checkpoint)
    model, links = run.load_model(device), run.as_trained(given, rays)
    heard = links[links.heard]
    if 0 < np.nan_to_num(np.abs(heard.rays[..., LENGTH])).max(initial=0) < model.reach[0].item() / 100:
        raise InputError(f"{rays}: every path is far shorter than any in training; toa_s must be in seconds")

    note, values = np.where(given.heard, "", NO_RAYS).astype(object), np.full((len(links), 4), np.nan)
    posterior = None
    if len(heard) and run.config.mapped:
        values[links.heard], note[links.heard], posterior = with_map(model, heard, tracking, rays)
    elif len(heard):
        values[links.heard], note[links.heard] = without_map(model, heard, tracking, run.folder, rays)
    for name in run.unknown_stations(given):
        rows = given.at([name]).heard
        note[rows] += np.where(note[rows] == "", "", "; ").astype(object) + UNKNOWN_STATION.format(name)
    table = pd.DataFrame(dict(zip(COLUMNS, [links.name, *values.T, note])))
    return Located(table, links.heard, model, posterior)


def with_map(model: Any, links: "Links", tracking: bool, source: Path | str) -> tuple:
    """Positions with their radii (N, 4), notes, and the posterior, for links that have rays."""
    import numpy as np

    from geonr_psw.plus import diagnosis
    from geonr_psw.plus.stations import members_of

    members = members_of(model)
    for name, member in members.items():
        own = links.at([name]) if name else links
        if own.heard.any():
            diagnosis.check_file(member, own[own.heard], f"{source}: station {name}" if name else source)
    fixes, posterior = model.fix(links, tracking)
    values = np.column_stack([fixes.position, fixes.radius90])
    unexplained = diagnosis.unexplained(next(iter(members.values())), posterior.fit)
    values[unexplained] = np.nan
    return values, np.where(unexplained, UNEXPLAINED, ""), posterior


def without_map(model: "Method", links: "Links", tracking: bool, folder: Path, source: Path | str) -> tuple:
    import numpy as np

    from geonr_psw import familiarity
    from geonr_psw.plus.model import GeoNRPSWPlus

    note, values = (
        familiarity.notes(links, model.reach.tolist(), folder, source),
        np.full((len(links), 4), np.nan),
    )
    usable = links[note == ""]
    fixes = model.locate(usable, tracking) if isinstance(model, GeoNRPSWPlus) else model.locate(usable)
    values[note == ""] = np.column_stack([fixes.position, fixes.radius90])
    return values, note


def main(options: Options) -> None:
    from common.files.outputs import check_picture, check_table
    from common.files.spreadsheets import write_csv

    out = options.out or Path("positions.csv")
    out = check_table(out, COLUMNS, [options.rays], chosen=bool(options.out))
    check_picture(options.plot, out)
    located = locate_file(options.checkpoint, options.rays, options.tracking, options.device)
    positions = located.table
    heard = positions[located.heard].reset_index(drop=True)
    if options.plot_link is not None and options.plot_link not in set(heard["link"]):
        raise InputError(f"{options.rays}: has no link {options.plot_link} with rays to plot")
    write_csv(out, positions, "%.3f")
    if options.plot:
        from geonr_psw.plus.drawing import draw

        draw(heard, located.model, located.posterior, options.plot_link, options.plot)
    say(f"Located {positions['x'].count()} of {len(positions)} links: {out}")


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))
