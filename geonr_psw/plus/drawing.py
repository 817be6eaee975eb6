"""The picture of `locate --plot`: the fixes and, with a radio map, one link's posterior on the surveyed site."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.patches import Circle
from pandas import DataFrame

from common.reports import plots
from geonr_psw.method import Method
from geonr_psw.plus.posterior import Posterior
from geonr_psw.plus.stations import members_of

FAINTEST = 1e-4
LEAST_VIEW_M = 8.0


def draw(fixes: DataFrame, model: Method, posterior: Posterior | None, link: str | None, path: Path) -> None:
    """`fixes` and `posterior` have the same rows."""
    figure, panels = plots.new_figure(
        1, 2 if posterior is not None else 1, (11.5 if posterior is not None else 6.5, 5), squeeze=False
    )
    site, close_up = panels[0, 0], panels[0, -1]
    draw_fixes(site, fixes)
    site.set_title(f"{fixes['x'].count()} fixes, each with its 90% radius")
    site.set_aspect("equal", adjustable="datalim")
    if posterior is not None:
        row = 0 if link is None else fixes["link"].tolist().index(link)
        draw_survey(site, model)
        figure.legend(loc="outside lower left", ncols=3, markerscale=1.5)
        draw_posterior(close_up, model, posterior, row)
        draw_fixes(close_up, fixes[row : row + 1], marker="+", markersize=12)
        close_up.set_title(f"Link {fixes['link'][row]}\n{fixes['note'][row]}".strip(), parse_math=False)
    plots.save_as(figure, path)


def draw_fixes(axes: Any, fixes: DataFrame, marker: str = ".", markersize: float = 3) -> None:
    colour, located = plots.style(0)["color"], fixes.dropna(subset="x")
    for x, y, radius in located[["x", "y", "radius90"]].to_numpy()[:: 1 + len(located) // 2000]:
        axes.add_patch(Circle((x, y), radius, color=colour, alpha=0.15, linewidth=0))
    axes.plot(located["x"], located["y"], marker, color=colour, markersize=markersize, label="fix")
    axes.set(xlabel="x (m)", ylabel="y (m)")


def draw_survey(axes: Any, model: Method) -> None:
    members = members_of(model)
    origins = np.stack([member.origin.cpu().numpy() for member in members.values()])
    surveyed = np.concatenate([member.map.positions + at for member, at in zip(members.values(), origins)])
    surveyed = surveyed[:: 1 + len(surveyed) // 20_000]
    axes.plot(*surveyed.T[:2], ".", color="0.8", markersize=2, zorder=0, rasterized=True, label="surveyed")
    axes.plot(*origins.T[:2], "k^", label="station")
    for name, origin in zip(members, origins):
        axes.annotate(name, origin[:2], (5, 5), textcoords="offset points", parse_math=False)


def draw_posterior(axes: Any, model: Method, posterior: Posterior, row: int) -> None:
    """The places of one link, coloured by their weight, in a view that holds all the likely ones."""
    order = posterior.weight[row].argsort()
    weight = posterior.weight[row, order].clip(FAINTEST)
    places = (posterior.places[row, order] + model.origin.cpu().numpy())[:, :2]
    draw_survey(axes, model)
    dots = axes.scatter(*places.T, c=weight, s=45, cmap="YlOrRd", norm="log", vmin=FAINTEST, vmax=1)
    axes.figure.colorbar(dots, label="Probability of the place")
    half = LEAST_VIEW_M + np.abs(places[weight > 10 * FAINTEST] - places[-1]).max()
    axes.set(xlim=places[-1, 0] + [-half, half], ylim=places[-1, 1] + [-half, half], aspect="equal")
