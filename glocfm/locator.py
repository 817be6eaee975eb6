"""Locating transmitters in a user's own room."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from common.errors import InputError, blaming
from common.geometry import SPEED_OF_LIGHT
from common.training.hardware import map_on_cores, pick_device
from glocfm.checkpoints import open_checkpoint
from glocfm.dataset.boxes import box_mesh
from glocfm.dataset.channels import peak_delay_s, restart_clocks, squared_magnitude
from glocfm.dataset.radio import Radio
from glocfm.dataset.scene import Scene
from glocfm.dataset.subcarriers import fill_holes, usable_parts
from glocfm.method import Fixes
from glocfm.plus import limits
from glocfm.readers.csi_files import check_shape
from glocfm.readers.scans import build_scene, read_surfaces
from glocfm.readers.survey import read_survey, without_gains
from glocfm.review import Review, review_file, unexplained
from glocfm.walks import sample_times, tracked

COLUMNS = ["sample", "x", "y", "z", "radius90", "note"]
CHUNK_VALUES = 2**23
CHUNK_SAMPLES = 256
# A sample's clocks are checked if less than this share of its power is in one path that the room allows.
ON_TIME = 0.2
EARLIEST_S, LINGERING_S = -12e-9, 30e-9
# A fix with a larger radius is tried again without trusting the clocks, which wins at this ratio of radii.
DOUBTFUL_M, FAR_SURER = 0.35, 2
KEPT_ROOMS = 9


@dataclass(frozen=True)
class Links:
    """Samples that the same receivers heard, on the same subcarriers."""

    csi: Tensor  # (S, R, antennas, subcarriers)
    radio: Radio
    receivers: tuple[int, ...]

    def with_free_clocks(self, rows: np.ndarray | slice = slice(None)) -> "Links":
        return Links(self.csi[rows], replace(self.radio, synchronised=False), self.receivers)


class Locator:
    """Set up once for a room and its receivers, then call with any number of samples.

    >>> locator = Locator("room.ply", "receivers.yaml")
    >>> fixes = locator(np.load("capture.npy"))  # columns: sample, x, y, z, radius90, note

    `scene` is a file, or the room's bounds (x_min, y_min, z_min, x_max, y_max, z_max). With `check`, each
    call first judges whether its samples fit their description, and lets their fit correct the
    receivers' filters and delays, and the radii.
    """

    def __init__(
        self,
        scene: Path | str | Sequence[float],
        receivers: Path | str,
        checkpoint: Path | str = "locate",
        height: float | None = None,
        device: str = "auto",
        ceiling_height: float | None = None,
        check: bool = True,
    ) -> None:
        self.check, self.passed_samples = check, 0
        self.survey_path, self.survey = Path(receivers), read_survey(Path(receivers))
        self.device, self.height, run = pick_device(device), height, open_checkpoint(checkpoint)
        self.model, self.is_plus, self.varied = (
            run.load_model(device),
            run.config.method == "GLocFM+",
            run.is_varied,
        )
        if height is not None and not self.varied:
            raise InputError(f"{run.folder}: these weights take no height")
        if not (self.survey.synchronised or self.varied or run.record.get("free_clocks")):
            raise InputError(
                f"{run.folder}: these weights need synchronised clocks, which {receivers} denies"
            )
        if isinstance(scene, Path | str):
            ceiling_height = self.survey.ceiling_height if ceiling_height is None else ceiling_height
            source, surfaces = str(scene), read_surfaces(Path(scene), self.survey.carrier_hz, ceiling_height)
        else:
            source, surfaces = "--bounds", box_mesh(tuple(scene))
        self.scene = build_scene(surfaces, self.survey, 1024, source)
        if self.is_plus:
            with blaming(source):
                limits.check_room(self.scene)
        else:
            limits.check_one_array(self.scene, receivers)
        floor, ceiling = self.scene.bounds[:, 2]
        if height is not None and not floor - 0.01 <= height <= ceiling + 0.01:
            raise InputError(
                f"the height {height:g} is outside the room, whose z runs from {floor:.2f} to {ceiling:.2f}"
            )
        self.origin = self.scene.bounds.mean(0)
        self.latest_s = (
            float(np.linalg.norm(np.ptp(self.scene.bounds, axis=0))) / SPEED_OF_LIGHT + LINGERING_S
        )
        self.centred = self.scene.moved(self.origin, np.eye(3))
        self.prepared_rooms: dict[Any, Any] = {}
        self.preparing = Lock()

    def __call__(self, csi: Any, rate: float | None = None, times: Any = None) -> pd.DataFrame:
        """`csi` is complex, shaped (samples, receivers, antennas, subcarriers).

        With their `rate` in Hz or their `times` in seconds, the samples are taken for one walk, and tracked.
        """
        time_s = sample_times(len(csi), rate, times)
        fixes = pd.concat(self.stream(csi, "csi"), ignore_index=True)
        return fixes if time_s is None else tracked(fixes, time_s, self.scene.bounds)

    def check_input(self, csi: Any, source: Path | str) -> None:
        check_shape(csi.shape, self.survey, source)
        if not len(csi) or not np.iscomplexobj(csi[:1]):
            raise InputError(f"{source}: channels must be complex, with at least one sample")
        if self.is_plus:
            with blaming(self.survey_path):
                limits.check_radio(replace(self.scene, radio=self.survey.radio(csi.shape[3])))

    def stream(self, csi: Any, source: Path | str) -> Iterator[pd.DataFrame]:
        """The fixes a few samples at a time, so that memory doesn't grow with the file."""
        self.check_input(csi, source)
        with blaming(source):
            locate = partial(self.locate_chunk, review=review_file(self, csi))
        size = int(np.clip(CHUNK_VALUES // np.prod(csi.shape[1:]), 1, CHUNK_SAMPLES))
        starts = range(0, len(csi), size)
        chunks = (csi[start : start + size] for start in starts)
        results = map_on_cores(locate, chunks, self.device) if len(starts) > 1 else map(locate, chunks)
        for fixes, start in zip(results, starts):
            yield fixes.assign(sample=start + np.arange(len(fixes)))[COLUMNS]

    @cached_property
    def judge(self) -> Any:
        """The model that judges a file, which has to do without clocks."""
        return self.model if self.varied else open_checkpoint("locate").load_model(self.device.type)

    def scene_of(self, links: Links) -> Scene:
        return replace(self.centred.with_receivers(np.array(links.receivers)), radio=links.radio)

    @torch.no_grad()
    def locate_chunk(self, chunk: np.ndarray, review: Review) -> pd.DataFrame:
        position, radius90 = np.full((len(chunk), 3), np.nan), np.full(len(chunk), np.nan)
        notes = np.full(len(chunk), "no receiver has a finite, non-zero channel", object)
        for rows, links in self.alike_samples(chunk, review.response):
            try:
                if self.is_plus:
                    limits.check_radio(replace(self.scene, radio=links.radio))
            except InputError as error:
                notes[rows] = f"too many subcarriers are zero or not finite: {error}"
                continue
            position[rows], radius90[rows], freed = self.locate_links(links)
            silent = " ".join(str(n + 1) for n in range(chunk.shape[1]) if n not in links.receivers)
            remarks = [f"without receiver {silent}, whose channel is zero or not finite"] if silent else []
            notes[rows] = np.where(
                freed, "; ".join([*remarks, "clocks treated as unsynchronised"]), "".join(remarks)
            )
            reasons = unexplained(self, links, position[rows], radius90[rows])
            lost = rows[reasons != ""]
            position[lost], radius90[lost], notes[lost] = np.nan, np.nan, reasons[reasons != ""]
        radius90 = review.rule(radius90, position, self.centred.bounds)
        return pd.DataFrame(position + self.origin, columns=list("xyz")).assign(radius90=radius90, note=notes)

    def alike_samples(
        self, chunk: np.ndarray, response: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, Links]]:
        """The rows of each group of samples that have the same measurements, and only those measurements."""
        radio, count = self.survey.radio(chunk.shape[3]), chunk.shape[1]
        chunk = self.rescaled(self.survey.without_spare_slots(np.asarray(chunk)))
        csi, whole = fill_holes(chunk, radio.offsets_hz)
        csi = without_gains(csi, self.survey.antenna_gains)
        with np.errstate(invalid="ignore"):  # a value that is not finite stays so
            csi = csi if response is None else csi * (1 / response[:, None])
        patterns = np.hstack(usable_parts(whole))
        for rows in pd.RangeIndex(len(csi)).groupby(pd.Index(map(bytes, patterns))).values():
            heard, used = np.split(patterns[rows[0]], [count])
            if used.any():
                part = csi if patterns.all() else csi[rows][:, heard][..., used]
                tensor = torch.from_numpy(np.require(part, np.complex64, ["C", "W"])).to(self.device)
                yield (
                    np.asarray(rows),
                    Links(tensor, radio.with_subcarriers(used), tuple(np.flatnonzero(heard).tolist())),
                )

    def rescaled(self, chunk: np.ndarray) -> np.ndarray:
        """GLocFM+ allows any overall scale, so bring each sample to where single precision can square it."""
        parts = np.abs(chunk[:, :, :2, :: max(1, chunk.shape[3] // 16)])
        peak = np.where(np.isfinite(parts), parts, 0).max((1, 2, 3))
        if self.is_plus and ((peak > 1e9) | ((peak > 0) & (peak < 1e-9))).any():
            return chunk / np.where(peak > 0, peak, 1)[:, None, None, None]
        return chunk

    def locate_links(self, links: Links) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Positions (S, 3), their radii (S,), and for which samples the clocks proved wrong."""
        position, radius90 = as_arrays(self.fix(links))
        freed = np.zeros(len(position), bool)
        if self.varied and self.survey.synchronised:
            late = self.mistimed(links)
            retry = np.flatnonzero(late | ~(radius90 < DOUBTFUL_M))
            if len(retry):
                free_position, free_radius90 = as_arrays(self.fix(links.with_free_clocks(retry)))
                freed[retry] = better = late[retry] | (free_radius90 < radius90[retry] / FAR_SURER)
                position[freed], radius90[freed] = free_position[better], free_radius90[better]
        return position, radius90, freed

    def mistimed(self, links: Links) -> np.ndarray:
        """Which samples reach most receivers when no path through the room could."""
        basis = self.model.basis(links.radio, self.device)
        two_antennas = links.csi[:, :, :2]  # one may be dead
        delays_s = torch.arange(0, self.latest_s, 0.5 / links.radio.bandwidth_hz, device=self.device)
        timely = squared_magnitude(basis.project(two_antennas) @ basis.response(delays_s).mH).sum(2).amax(-1)
        share = (timely / squared_magnitude(two_antennas).sum(2).mean(-1)).median(1).values
        late = (share < ON_TIME).cpu().numpy()
        if late.any():  # or merely noisy
            peak_s = peak_delay_s(links.radio, links.csi[late]).cpu().numpy()
            late[late] = ((peak_s < EARLIEST_S) | (peak_s > self.latest_s)).mean(1) >= 0.5
        return late

    def channels_of(self, links: Links) -> Tensor:
        """As the model takes them."""
        radio = links.radio
        csi = links.csi if radio.synchronised else restart_clocks(radio, links.csi)
        return self.model.basis(radio, self.device).project(csi) / radio.gain_at_one_metre

    def fix(self, links: Links, *around_m: float) -> Fixes:
        height = self.known_height(len(links.csi))
        return self.model(self.prepared(links, *around_m), self.channels_of(links), *height)

    def known_height(self, count: int) -> list[Tensor]:
        heights = [] if self.height is None else [self.height - self.origin[2]]
        return [torch.full((count,), height, device=self.device) for height in heights]

    def prepared(self, links: Links, *around_m: float, model: Any = None) -> Any:
        model = model or self.model
        key = (links.radio, links.receivers, around_m, model)
        with self.preparing:
            prepared = self.prepared_rooms.pop(key, None)
            if prepared is None:
                prepared = model.prepare(self.scene_of(links), *around_m)
            self.prepared_rooms = dict([*self.prepared_rooms.items(), (key, prepared)][-KEPT_ROOMS:])
        return prepared

    @torch.no_grad()
    def likelihood(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For one sample (receivers, antennas, subcarriers): the candidates (M, 3) and their probabilities."""
        _, links = next(self.alike_samples(sample[None]))
        links = links.with_free_clocks() if self.locate_links(links)[2][0] else links
        probability, prepared = self.fix(links).probability, self.prepared(links)
        assert probability is not None
        candidates = (prepared.search if self.is_plus else prepared).candidates
        return candidates.cpu().numpy() + self.origin, probability[0].cpu().numpy()


def as_arrays(fixes: Fixes) -> tuple[np.ndarray, np.ndarray]:
    radius90 = torch.full_like(fixes.position[:, 0], torch.nan) if fixes.radius90 is None else fixes.radius90
    return fixes.position.cpu().numpy(), radius90.cpu().numpy()
