"""GLocFM+ as a whole: search, refine each starting point, choose one, and say how far to trust it.

The way in is two plain programs in `tests/indoor/`: `plain_glocfm.py`, the published model, whose cosine score the
search uses, and `plain_link_fit.py`, the fit at the heart of each refinement step.

Shapes in this package: S samples, M candidates on the search's grid, up to C starts a sample and N in all,
R receivers, and K paths a link.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from glocfm.config import PlusConfig
from glocfm.dataset.arrays import Antennas
from glocfm.dataset.channels import squared_magnitude, unit
from glocfm.dataset.radio import Radio
from glocfm.dataset.scene import Scene
from glocfm.layers import mlp, start_at_zero
from glocfm.method import Fixes
from glocfm.plus import features
from glocfm.plus.band import MODES, Band, band_of
from glocfm.plus.fitting import to_real_array
from glocfm.plus.images import ImagePaths, Images, look_from
from glocfm.plus.panels import find_panels
from glocfm.plus.refiner import Refiner, Setup, State
from glocfm.plus.search import MOST_CANDIDATES, Search

PANELS, PAIRED_PANELS = 28, 8
FEWEST_STEPS = 2
FIRST_LOG_RADIUS = -1.5  # 22 cm, before training
JUDGE_FEATURES = 16  # that the judge hands to the radius head
COSINE_COLUMN = -2  # of the evidence
EQUALISER = "refiner.equaliser."
DEAD_SHARE = 0.03  # an antenna with less of its link's mean power is not working
MAP_SHARPNESS = 40  # from cosines to the log probabilities of the likelihood map


@dataclass(frozen=True)
class PreparedSearch:
    search: Search
    setup: Setup


@dataclass(frozen=True)
class Hypotheses:
    """S samples with up to C starting points each."""

    tried: Tensor  # (S, C)
    track: Tensor  # (steps + 1, S, C, 3)
    evidence: Tensor  # (S, C, ...), for the judge
    cosines: Tensor  # (S, M)
    state: State  # of the N starts, at their ends
    paths: ImagePaths  # likewise

    @property
    def outcome(self) -> tuple[Tensor, Tensor, Tensor]:
        """The arguments of `GLocFMPlus.weigh`."""
        return self.tried, self.track[-1], self.evidence


@dataclass(frozen=True)
class Verdict:
    position: Tensor  # (S, 3)
    log_probability: Tensor  # (S, C)
    log_radius: Tensor  # (S,), before calibration


def fitted_channels(channels: Tensor, antennas: Antennas) -> Tensor:
    """(S, R, antennas, bins) as the refiner takes them: with a mean power of about 1 in the modes.

    A dead antenna is set to zero. So is the one opposite, since the fit needs a symmetric array.
    """
    power = squared_magnitude(channels).sum(-1)
    working = power > DEAD_SHARE * power.sum(-1, keepdim=True) / antennas.present.sum(-1, keepdim=True)
    paired = working & antennas.opposite(working)
    in_use = paired.where(paired.any(-1, keepdim=True), antennas.present > 0)
    mean_power = (power * in_use).sum(-1, keepdim=True) / in_use.sum(-1, keepdim=True)
    return to_real_array(channels * (in_use * (MODES / (mean_power + 1e-30)).sqrt())[..., None], antennas)


class GLocFMPlus(nn.Module):
    # Calibration: radius90 = scale × radius ** power. Weights files without a power have it in `radius_head`.
    radius_scale: Tensor
    radius_power: Tensor
    takes_mixed_arrays = True

    def __init__(self, config: PlusConfig) -> None:
        super().__init__()
        self.config = config
        self.refiner = Refiner(config)
        self.judge = mlp(2 * config.width + features.STEP_FEATURES + 2, config.width, 1 + JUDGE_FEATURES)
        self.radius_head = start_at_zero(mlp(JUDGE_FEATURES + 2, 32, 1))
        self.register_buffer("radius_scale", torch.ones(()))
        self.register_buffer("radius_power", torch.ones(()))

    def migrate(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """The equaliser is optional. Weights without one get it untrained, when it does almost nothing."""
        state = {name: x for name, x in state.items() if self.config.equalise or EQUALISER not in name}
        untrained = {name: x for name, x in self.state_dict().items() if EQUALISER in name}
        return {"radius_power": torch.tensor(1.0)} | untrained | state

    def basis(self, radio: Radio, device: torch.device) -> Band:
        return band_of(radio, device)

    @torch.no_grad()
    def prepare(self, scene: Scene, around_m: float = 0.0) -> PreparedSearch:
        band, panels = band_of(scene.radio, self.radius_scale.device), find_panels(scene.cloud, PANELS)
        images = Images(scene, panels, self.config.reflection_order, PAIRED_PANELS, band.device)
        most = self.config.training_candidates if self.training else MOST_CANDIDATES
        setup = Setup(band, scene.antennas(band.device), features.describe_setup(scene, band))
        return PreparedSearch(Search(scene, panels, images, band, self.config, most, around_m), setup)

    def explore(self, prepared: PreparedSearch, channels: Tensor, height: Tensor | None = None) -> Hypotheses:
        """Channels are (S, R, antennas, bins). Each link is scaled to unit power, so gains don't matter.

        `height` (S,) is the transmitter's z, where it is known.
        """
        search, band, known_height = prepared.search, prepared.search.band, height is not None
        channels = unit(channels.flatten(2)).view_as(channels)
        cosines, fitted = search.cosines(channels), fitted_channels(channels, prepared.setup.antennas)
        if height is not None:
            cosines = search.at_height(cosines, height)
        peaks, tried = search.peaks(cosines, self.config.starts)

        # From here on, a row is one of the N starts.
        sample, slot = tried.nonzero().unbind(1)
        peak = peaks[sample, slot]
        position, paths = search.candidates[peak], search.paths[peak]
        if height is not None:
            position[:, 2] = height[sample]
        clock_m = position.new_zeros(len(sample), channels.shape[1])
        if not band.radio.synchronised:  # take the strongest arrival for the strongest path
            length_m, strongest = look_from(paths, position)[0], paths.log_power.argmax(-1, keepdim=True)
            clock_m = band.peak_delay_m(channels)[sample] - length_m.gather(-1, strongest)[..., 0]
        state = self.refiner.start(position, clock_m, paths)
        state, track = self.refine(state, prepared, fitted[sample], paths, known_height)
        start = features.describe_start(cosines[sample, peak], (state.position - position).norm(dim=-1))
        evidence = [state.links.mean(1), state.links.amax(1), state.last_step, start]

        def by_sample(values: Tensor) -> Tensor:
            return values.new_zeros(*tried.shape, *values.shape[1:]).index_put((sample, slot), values)

        tracks = by_sample(torch.stack(track, 1)).permute(2, 0, 1, 3)
        return Hypotheses(tried, tracks, by_sample(torch.cat(evidence, -1)), cosines, state, paths)

    def refine(
        self, state: State, prepared: PreparedSearch, channels: Tensor, paths: ImagePaths, known_height: bool
    ) -> tuple[State, list[Tensor]]:
        """The last state, and the positions on the way. Outside training, a start that has settled stops early."""
        track, moving = [state.position], torch.arange(len(channels), device=channels.device)
        for step in range(self.config.steps):
            if step >= FEWEST_STEPS and not self.training:
                moving = moving[(track[-1] - track[-2])[moving].norm(dim=-1) >= self.config.settled_m]
                if not len(moving):
                    break
            inputs = state[moving], prepared.setup, channels[moving], paths[moving], known_height
            state = state.with_rows(moving, self.refiner(*inputs))
            track.append(state.position)
            state = replace(state, position=prepared.search.confine(state.position))
        track[-1] = track[-1] + (state.position - track[-1]).detach()  # confined, with its gradient kept
        return state, track

    def weigh(self, tried: Tensor, ends: Tensor, evidence: Tensor) -> Verdict:
        """Choose among each sample's refined starts, `ends` (S, C, 3)."""
        judged = self.judge(evidence)  # (S, C, 1 + JUDGE_FEATURES)
        logit = 3 * judged[..., 0] + 5 * evidence[..., COSINE_COLUMN]  # the cosine is the first guess
        log_probability = logit.masked_fill(~tried, -1e4).log_softmax(1)
        best = log_probability.argmax(1)[:, None, None]
        position = ends.take_along_dim(best, 1)
        rivals = features.describe_rivals(log_probability.exp(), (ends - position).norm(dim=-1))
        correction = self.radius_head(torch.cat([judged[..., 1:].take_along_dim(best, 1)[:, 0], rivals], 1))
        return Verdict(position[:, 0], log_probability, 2 * correction[:, 0] + FIRST_LOG_RADIUS)

    def forward(self, prepared: PreparedSearch, channels: Tensor, height: Tensor | None = None) -> Fixes:
        found = self.explore(prepared, channels, height)
        verdict = self.weigh(*found.outcome)
        return Fixes(verdict.position, (MAP_SHARPNESS * found.cosines).softmax(1), self.radius90(verdict))

    def radius90(self, verdict: Verdict) -> Tensor:
        return self.radius_scale * (self.radius_power * verdict.log_radius).exp()
