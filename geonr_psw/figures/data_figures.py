"""Figures 2 to 6, drawn from a Raymobtime folder."""

import json
from pathlib import Path

import numpy as np
from matplotlib.collections import PolyCollection

from common.reports import plots
from common.reports.report import Report
from geonr_psw.config import MAX_RAYS
from geonr_psw.dataset import links as field
from geonr_psw.dataset.station import find_station
from geonr_psw.figures.captions import finish
from geonr_psw.figures.data_tables import bands_in
from geonr_psw.readers.raymobtime import band_files, episode_of, read_episode
from geonr_psw.readers.raymobtime import name as dataset_name
from geonr_psw.simulate import city

KEPT = 10
LOOKS = {"2.8": plots.style(0), "60": plots.style(4)}
RAY_AXIS = "Ray, strongest first"


def footprints(root: Path) -> list[np.ndarray]:
    """Each building's corners (4, 2). Only the streets have any: the Raymobtime layout holds no geometry."""
    if dataset_name(root) != "streets":
        return []
    buildings, _ = city.buildings(json.loads((root / "dataset.json").read_bytes())["seed"])
    return list(buildings.vertices().reshape(-1, 8, 3)[:, :4, :2])


def milliwatts(rays: np.ndarray) -> np.ndarray:
    return np.nan_to_num(10 ** (rays[..., field.POWER].astype(float) / 10))


def fig2(report: Report, root: Path) -> None:
    links = next(iter(bands_in(root).values()))
    episodes, buildings, transmitter = episode_of(links), footprints(root), find_station(links).position
    numbers = np.unique(episodes)
    figure, axes = plots.new_figure(1, 3, (11.0, 3.8), sharex=True, sharey=True)
    for panel, episode in zip(axes, numbers[np.array([0, 3, 6]) * len(numbers) // 10]):
        panel.add_collection(PolyCollection(buildings, facecolor="#E6DFD2", edgecolor="#B9AE99"))
        panel.plot(*links.position[:, :2].T, ",", color="0.75", rasterized=True)
        shown = links[episodes == episode]
        for slot, drive in enumerate(shown.drives()):
            panel.plot(*shown.position[drive, :2].T, "o-", markevery=[0], color=plots.style(slot)["color"])
        star = panel.plot(*transmitter[:2], "*", color="yellow", markeredgecolor="black", markersize=14)
        panel.set(title=f"Episode {episode}", xlabel="x (m)", aspect="equal")
        panel.grid(False)
    axes[0].set_ylabel("y (m)")
    axes[0].legend(star, ["Transmitter"], loc="upper left", frameon=True)
    note = "The blocks are buildings." if buildings else "The folder does not describe its buildings."
    finish(report, figure, dataset_name(root), buildings=note)


def fig3(report: Report, root: Path) -> None:
    bands = bands_in(root)
    figure, axes = plots.new_figure(1, len(bands), (10, 4), squeeze=False, subplot_kw={"projection": "3d"})
    for panel, (band, links) in zip(axes[0], bands.items()):
        power = 10 * np.log10(milliwatts(links.rays).sum(1))
        points = panel.scatter(*links.position.T, c=power, s=2, depthshade=False, rasterized=True)
        panel.set(title=f"{band} GHz", xlabel="x (m)", ylabel="y (m)", zlabel="z (m)")
        panel.set_box_aspect((1, 1, 0.5), zoom=0.9)
        figure.colorbar(points, label="Received power (dBm)", shrink=0.7, pad=0.08)
    finish(report, figure, dataset_name(root))


def fig4(report: Report, root: Path) -> None:
    figure, (counts, powers) = plots.new_figure(1, 2, (8.0, 3.2))
    averages = []
    for band, links in bands_in(root).items():
        power, look = links.rays[..., field.POWER], LOOKS[band]
        rays, edges = np.isfinite(power).sum(1), np.arange(MAX_RAYS + 1) + 0.5
        counts.hist(rays, edges, histtype="step", color=look["color"], linestyle=look["linestyle"], lw=1.4)
        plots.plot_cdf(powers, power[:, :KEPT][np.isfinite(power[:, :KEPT])], f"{band} GHz", look)
        averages.append(f"{rays.mean():.1f} at {band} GHz")
    counts.set(title="Number of rays", xlabel="Rays in a link", ylabel="Links", yscale="log")
    powers.set(title=f"The {KEPT} strongest rays", xlabel="Power (dBm)", ylabel="Share of rays")
    powers.legend()
    finish(report, figure, dataset_name(root), most=MAX_RAYS, rays=" and ".join(averages))


def fig5(report: Report, root: Path) -> None:
    bands = bands_in(root)
    figure, (*maps, shares) = plots.new_figure(1, len(bands) + 1, (11.0, 3.4))
    for panel, (band, links) in zip(maps, bands.items()):
        rays = links.rays[:, :KEPT][np.isfinite(links.rays[:, :KEPT, field.POWER])].astype(float)
        angles, energy = np.degrees(rays[:, [field.AOD_AZIMUTH, field.AOD_ZENITH]]), milliwatts(rays)
        image, edges = np.histogramdd(angles, (72, 45), ((-180, 180), (75, 165)), weights=energy)
        level = 10 * np.log10(image.T / energy.sum() + 1e-9)
        mesh = panel.pcolormesh(*edges, level, vmin=-70, vmax=-10, rasterized=True)
        panel.set(title=f"Energy at {band} GHz", xlabel="Departure azimuth (°)", ylabel="Zenith angle (°)")
        panel.invert_yaxis()
        numbers, episode = np.unique(episode_of(links), return_inverse=True)
        percent = 100 * np.bincount(episode, links.los) / np.bincount(episode)
        shares.plot(numbers, percent, label=f"{band} GHz", markersize=3, **LOOKS[band])
    figure.colorbar(mesh, label="Share of the energy (dB)")
    shares.set(title="Line of sight", xlabel="Episode", ylabel="Share of valid links (%)", ylim=(0, 100))
    shares.legend()
    direct = [f"{links.los.sum():,} of {len(links):,} at {band} GHz" for band, links in bands.items()]
    finish(report, figure, dataset_name(root), direct=" and ".join(direct))


def fig6(report: Report, root: Path) -> None:
    band, links = next(iter(bands_in(root).items()))
    episodes, kept = episode_of(links), links.rays[:, :KEPT]
    raw = read_episode(band_files(root, float(band))[1][episodes[0]])[..., field.POWER]
    power = kept[..., field.POWER]
    filtered, training = power[episodes == episodes[0]], power[links.split == "train"]
    normalised = (filtered - np.nanmean(training)) / np.nanstd(training)
    missing = np.array([100 * np.isnan(power[episodes == number]).mean(0) for number in np.unique(episodes)])
    figure, axes = plots.new_figure(2, 3, (11.0, 5.8))
    for panel, matrix, title, unit, rows in (
        (axes[0, 0], raw.reshape(-1, raw.shape[-1]), "As stored", "Power (dBm)", "Link"),
        (axes[0, 1], filtered, f"Valid links, {KEPT} rays", "Power (dBm)", "Link"),
        (axes[0, 2], normalised, "Normalised", "Standard deviations", "Link"),
        (axes[1, 2], missing, "Missing rays", "Share of links (%)", "Episode"),
    ):
        extent = (0.5, matrix.shape[1] + 0.5, len(matrix), 0)
        figure.colorbar(panel.imshow(matrix, aspect="auto", interpolation="none", extent=extent), label=unit)
        panel.set(title=title, xlabel=RAY_AXIS, ylabel=rows)
        panel.grid(False)
    for panel, column, name in zip(axes[1], field.AZIMUTHS, ("departure", "arrival")):
        turn = np.abs(np.degrees(field.wrap(kept[..., column] - kept[:, :1, column])))
        panel.plot(np.arange(KEPT) + 1, np.nanmean(turn, axis=0), **LOOKS[band])
        panel.set(title=f"Azimuth of {name}", xlabel=RAY_AXIS, ylabel="Mean angle from ray 1 (°)")
    share = np.mean(milliwatts(kept).sum(1) / milliwatts(links.rays).sum(1))
    finish(report, figure, dataset_name(root), band=band, kept=KEPT, share=share)
