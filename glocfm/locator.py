"""Locating transmitters in a user's own room."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from common.errors import InputError, blaming
from common.geometry import SPEED_OF_LIGHT
from common.hardware import pick_device
from glocfm.checkpoints import find_checkpoint, load_model, read_config
from glocfm.dataset.channels import peak_delay_s, restart_clocks, squared_magnitude
from glocfm.dataset.csi_files import check_shape
from glocfm.dataset.furniture import box_mesh
from glocfm.dataset.scans import build_scene, read_surfaces
from glocfm.dataset.survey import read_survey
from glocfm.model.network import Fix
from glocfm.plus import limits
from glocfm.plus.network import GLocFMPlus

CHUNK_VALUES = 2**23
CHUNK_SAMPLES = 128
# A fix with a larger radius is tried again without trusting the clocks.
DOUBTFUL_M = 0.35
# A sample's clocks are checked if less than this share of its power is in one path that the room allows.
ON_TIME = 0.2
EARLIEST_S = -12e-9
KEPT_SITES = 6


class Locator:
    """Set up once for a room and its receivers, then call with any number of samples.

    >>> locator = Locator("room.ply", "receivers.yaml")
    >>> fixes = locator(np.load("capture.npy"))  # columns: sample, x, y, z, radius90, note

    `scene` is a file, or the room's bounds (x_min, y_min, z_min, x_max, y_max, z_max).
    """

    def __init__(
        self,
        scene: Path | str | Sequence[float],
        receivers: Path | str,
        checkpoint: Path | str = "locate",
        height: float | None = None,
        device: str = "auto",
    ) -> None:
        self.survey_path, self.survey = Path(receivers), read_survey(Path(receivers))
        self.device, folder = pick_device(device), find_checkpoint(checkpoint)
        self.model, self.height = load_model(folder, self.device), height
        self.is_plus, self.varied = isinstance(self.model, GLocFMPlus), read_config(folder).varied
        if (height is not None or not self.survey.synchronised) and not (self.is_plus and self.varied):
            raise InputError(f"{folder}: these weights need synchronised clocks, and take no height")
        if isinstance(scene, Path | str):
            source, surfaces = str(scene), read_surfaces(Path(scene), self.survey.carrier_hz)
        else:
            source, surfaces = "--bounds", box_mesh(tuple(scene))
        self.scene = build_scene(surfaces, self.survey, 1024, source)
        if self.is_plus:
            with blaming(source):
                limits.check_room(self.scene)
        floor, ceiling = self.scene.bounds[:, 2]
        if height is not None and not floor - 0.01 <= height <= ceiling + 0.01:
            raise InputError(
                f"the height {height:g} is outside the room, whose z runs from {floor:.2f} to {ceiling:.2f}"
            )
        self.origin = self.scene.bounds.mean(0)
        self.latest_s = float(np.linalg.norm(np.ptp(self.scene.bounds, axis=0))) / SPEED_OF_LIGHT + 30e-9
        self.centred = self.scene.moved(self.origin, np.eye(3))
        self.sites: dict[Any, Any] = {}

    def __call__(self, csi: Any) -> pd.DataFrame:
        """`csi` is complex, shaped (samples, receivers, antennas, subcarriers)."""
        return pd.concat(self.stream(csi, "csi"), ignore_index=True)

    def stream(self, csi: Any, source: Path | str) -> Iterator[pd.DataFrame]:
        """The fixes a few samples at a time, so that memory doesn't grow with the file."""
        check_shape(csi.shape, self.survey, source)
        if not len(csi) or not np.iscomplexobj(csi[:1]):
            raise InputError(f"{source}: channels must be complex, with at least one sample")
        if self.is_plus:
            with blaming(self.survey_path):
                limits.check_radio(replace(self.scene, radio=self.survey.radio(csi.shape[3])))
        size = int(np.clip(CHUNK_VALUES // np.prod(csi.shape[1:]), 1, CHUNK_SAMPLES))
        for start in range(0, len(csi), size):
            values, notes = self.locate_chunk(csi[start : start + size])
            columns = dict(zip(["x", "y", "z", "radius90"], values.T))
            yield pd.DataFrame({"sample": start + np.arange(len(values)), **columns, "note": notes})

    @torch.no_grad()
    def locate_chunk(self, chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(S, 4) positions and radii, and a note for each sample. A sample uses the receivers that heard it."""
        csi = self.tensor(chunk)
        energy = torch.linalg.vector_norm(torch.view_as_real(csi).flatten(2), dim=-1).cpu().numpy()
        heard = np.isfinite(energy) & (energy > 0)
        values, notes = np.full((len(csi), 4), np.nan), np.full(len(csi), "", object)
        for pattern in np.unique(heard, axis=0):
            rows, receivers = np.flatnonzero((heard == pattern).all(1)), np.flatnonzero(pattern)
            if not pattern.any():
                notes[rows] = "no receiver has a finite, non-zero channel"
                continue
            part = csi if heard.all() else csi[rows][:, receivers]
            values[rows], freed = self.locate_links(part, tuple(receivers))
            silent = " ".join(str(number + 1) for number in np.flatnonzero(~pattern))
            remarks = [f"without receiver {silent}, whose channel is zero or not finite"] if silent else []
            notes[rows] = [
                "; ".join(remarks + ["clocks treated as unsynchronised"] * int(flag)) for flag in freed
            ]
        lost = np.isnan(values[:, :3]).any(1)
        values[lost], notes[lost & heard.any(1)] = np.nan, "the fit failed"
        return values + np.append(self.origin, 0), notes

    def tensor(self, chunk: np.ndarray) -> Tensor:
        chunk = np.asarray(chunk)
        if self.is_plus:
            # Any overall scale is allowed, so bring each sample to where single precision can square it.
            parts = np.abs(chunk[:, :, 0, :: max(1, chunk.shape[3] // 16)])
            peak = np.where(np.isfinite(parts), parts, 0).max((1, 2))
            if ((peak > 1e9) | ((peak > 0) & (peak < 1e-9))).any():
                chunk = chunk / np.where(peak > 0, peak, 1)[:, None, None, None]
        return torch.from_numpy(np.require(chunk, np.complex64, ["C", "W"])).to(self.device)

    def locate_links(self, csi: Tensor, receivers: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Positions with radii, and for which samples the clocks proved wrong."""
        fix, on_time = self.fix(csi, receivers, self.survey.synchronised)
        values, freed = columns_of(fix), np.zeros(len(csi), bool)
        if self.is_plus and self.varied and self.survey.synchronised:
            late = (on_time < ON_TIME).cpu().numpy()
            if late.any():  # or merely noisy
                peak_s = peak_delay_s(self.survey.radio(csi.shape[3]), csi[late])
                late[late] = (
                    (((peak_s < EARLIEST_S) | (peak_s > self.latest_s)).float().mean(1) >= 0.5).cpu().numpy()
                )
            retry = np.flatnonzero(late | ~(values[:, 3] < DOUBTFUL_M))
            if len(retry):
                second = columns_of(self.fix(csi[retry], receivers, synchronised=False)[0])
                freed[retry] = late[retry] | (second[:, 3] < values[retry, 3] / 2)
                values[freed] = second[freed[retry]]
        return values, freed

    def fix(self, csi: Tensor, receivers: tuple[int, ...], synchronised: bool) -> tuple[Fix, Tensor]:
        """The model's output, and the share of each sample's power that came in time (for the median link)."""
        radio = replace(self.survey.radio(csi.shape[3]), synchronised=synchronised)
        basis, site = self.model.basis(radio, self.device), self.site(radio, receivers)
        channels = (
            basis.project(csi if synchronised else restart_clocks(radio, csi)) / radio.gain_at_one_metre
        )
        known = (
            []
            if self.height is None
            else [torch.full((len(csi),), self.height - self.origin[2], device=self.device)]
        )
        delays_s = torch.arange(0, self.latest_s, 0.5 / radio.bandwidth_hz, device=self.device)
        timely = squared_magnitude(channels[:, :, :1] @ basis.response(delays_s).mH).amax(-1)[..., 0]
        total = squared_magnitude(csi[:, :, 0] / radio.gain_at_one_metre).mean(-1)
        return self.model(site, channels, *known), (timely / total).median(1).values

    def site(self, radio: Any, receivers: tuple[int, ...]) -> Any:
        key = (radio, receivers)
        site = self.sites.pop(key, None)
        if site is None:
            site = self.model.prepare(replace(self.centred.with_receivers(np.array(receivers)), radio=radio))
        self.sites = dict([*self.sites.items(), (key, site)][-KEPT_SITES:])
        return site

    @torch.no_grad()
    def likelihood(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For one sample (receivers, antennas, subcarriers): the candidates (M, 3) and their probabilities."""
        csi = self.tensor(sample[None])
        receivers = np.flatnonzero([np.isfinite(link).all() and link.any() for link in sample])
        synchronised = (
            self.survey.synchronised and "unsynchronised" not in self.locate_chunk(sample[None])[1][0]
        )
        fix = self.fix(csi[:, receivers], tuple(receivers), synchronised)[0]
        assert fix.probability is not None
        site = list(self.sites.values())[-1]
        candidates = (site.search if self.is_plus else site).candidates
        return candidates.cpu().numpy() + self.origin, fix.probability[0].cpu().numpy()


def columns_of(fix: Fix) -> np.ndarray:
    radius = torch.full_like(fix.position[:, 0], torch.nan) if fix.radius90 is None else fix.radius90
    return torch.column_stack([fix.position, radius]).cpu().numpy().astype(float)
