"""The learned part of a refinement step: which paths to expect, how noisy a link is, and how far to trust it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from glocfm.config import PlusConfig
from glocfm.dataset.arrays import Antennas
from glocfm.layers import mlp, start_at_zero
from glocfm.plus import features
from glocfm.plus.band import Band
from glocfm.plus.equaliser import TERMS, Equaliser, equalised, missing_terms
from glocfm.plus.fitting import CLOCK, Atoms, build_atoms, fit_links, fuse
from glocfm.plus.images import ImagePaths

# Natural logs of powers, where a link's mean power is 1. A pair is the range that the network chooses from.
LOWEST_LOG_SHARE = -9
LOG_PRIOR, LOG_DIFFUSE_NOISE, LOG_WHITE_NOISE = (-12, 2), (-7.5, 1.5), (-7.5, -1.5)
DIFFUSE_EXPONENT = (0.5, 1.5)  # of the band's diffuse profile
# Natural logs of variances, in m² and rad². Untrained, the slack is 3 cm for a move and 0.6° for a turn.
LOG_SLACK, LOG_MOVE_SLACK, LOG_TURN_SLACK = (-16, 4), -7, -9
SYNCHRONISED_EXTRA, FREE_EXTRA = 5.0, 8.0  # a clock's log slack beyond a move's, which makes 40 cm or 1.6 m
LOG_DAMPING, KNOWN_HEIGHT_DAMPING = (-4, 8), 1e6  # in 1/m²
LONGEST_CLOCK_STEP_M = 4


@dataclass(frozen=True)
class Setup:
    """What is the same for all of a room's samples."""

    band: Band
    antennas: Antennas
    features: Tensor  # (R, SETUP_FEATURES − 1)


@dataclass(frozen=True)
class State:
    """N starts, on their way."""

    position: Tensor  # (N, 3)
    clock_m: Tensor  # (N, R): each receiver's clock offset, as a length
    filters: Tensor  # (N, R, TERMS): each receiver's filter
    paths: Tensor  # (N, R, K, path_width), hidden
    links: Tensor  # (N, R, width), hidden
    last_step: Tensor  # (N, STEP_FEATURES)

    def __getitem__(self, rows: Tensor) -> "State":
        return State(*(values[rows] for values in vars(self).values()))

    def with_rows(self, rows: Tensor, part: "State") -> "State":
        pairs = zip(vars(self).values(), vars(part).values())
        return State(*(values.index_copy(0, rows, new) for values, new in pairs))


def clock_error(state: State, band: Band) -> Tensor:
    """A synchronised clock is drawn back to zero. A free one stays where it is."""
    return state.clock_m.detach() if band.radio.synchronised else torch.zeros_like(state.clock_m)


def within(output: Tensor, low: float, high: float) -> Tensor:
    """Squash into a range, with 0 at its middle."""
    return (high - low) / 2 * output.tanh() + (high + low) / 2


class Update(nn.Module):
    """Paths take in new evidence, each link pools its paths, and then the links confer."""

    def __init__(self, path_inputs: int, link_inputs: int, config: PlusConfig) -> None:
        super().__init__()
        narrow, wide = config.path_width, config.width
        self.path_in, self.path_context = nn.Linear(narrow + path_inputs, narrow), nn.Linear(wide, narrow)
        self.path_out = nn.Linear(narrow, narrow)
        self.link = mlp(wide + 3 * narrow + link_inputs, 2 * wide, wide)
        self.confer = mlp(3 * wide, wide, wide)

    def forward(self, state: State, path_inputs: Tensor, link_inputs: Tensor) -> State:
        hidden = self.path_in(torch.cat([state.paths, path_inputs], -1))
        paths = state.paths + self.path_out(F.silu(hidden + self.path_context(state.links)[:, :, None]))
        pooled = [state.links, paths[:, :, 0], paths.mean(2), paths.amax(2), link_inputs]
        links = F.layer_norm(state.links + self.link(torch.cat(pooled, -1)), state.links.shape[-1:])
        others = [pool(1, keepdim=True).expand_as(links) for pool in (links.mean, links.amax)]
        return replace(state, paths=paths, links=links + self.confer(torch.cat([links, *others], -1)))


class Refiner(nn.Module):
    """The heads start near zero, where the step is plain physics. A factor on a head's output only sets its pace."""

    def __init__(self, config: PlusConfig) -> None:
        super().__init__()
        self.config = config
        self.before_fit = Update(*features.GEOMETRY_FEATURES, config)
        self.after_fit = Update(*features.FIT_FEATURES, config)
        self.path_head = start_at_zero(nn.Sequential(nn.Linear(config.path_width, 2)))
        self.noise_head = start_at_zero(nn.Sequential(nn.Linear(config.width, 3)))
        self.link_head = start_at_zero(mlp(config.width, config.width, 12))
        self.equaliser = Equaliser(config.width) if config.equalise else None

    def start(self, position: Tensor, clock_m: Tensor, paths: ImagePaths) -> State:
        hidden = position.new_zeros(*paths.log_power.shape, self.config.path_width)
        links = position.new_zeros(*clock_m.shape, self.config.width)
        last_step = position.new_zeros(len(position), features.STEP_FEATURES)
        return State(position, clock_m, position.new_zeros(*clock_m.shape, TERMS), hidden, links, last_step)

    def expect(
        self, state: State, setup: Setup, channels: Tensor, paths: ImagePaths, known_height: bool
    ) -> tuple[State, tuple[Atoms, Tensor, Tensor, Tensor]]:
        """The first half of a step, which gives the arguments of `fit_links`."""
        band, described = setup.band, F.pad(setup.features, (0, 1), value=known_height)
        clock_error_m = clock_error(state, band)
        channels = equalised(band, channels, state.filters) if self.equaliser else channels
        atoms = build_atoms(
            band, setup.antennas, channels, paths, state.position.detach(), state.clock_m.detach()
        )
        log_share = paths.log_power - paths.log_power.logsumexp(-1, keepdim=True)  # of the link's power
        log_share = log_share.clamp(min=LOWEST_LOG_SHARE)
        inputs = features.describe_geometry(
            atoms, paths, log_share, clock_error_m, described, state.last_step
        )
        state = self.before_fit(state, *inputs)

        prior, trust = self.path_head(state.paths).unbind(-1)
        log_noise = self.log_noise(state.links, band)
        log_prior = (log_share / 2 + 2 * prior).clamp(*LOG_PRIOR)
        return state, (atoms, log_prior, log_noise, 2 * (trust + log_share / 3).sigmoid())

    def forward(
        self, state: State, setup: Setup, channels: Tensor, paths: ImagePaths, known_height: bool
    ) -> State:
        """One step. `channels` are as `build_atoms` takes them, with unit power."""
        position, clock_m, band = state.position.detach(), state.clock_m.detach(), setup.band
        clock_error_m = clock_error(state, band)
        state, (atoms, log_prior, log_noise, trust) = self.expect(state, setup, channels, paths, known_height)
        fit = fit_links(atoms, log_prior, log_noise, trust)
        state = self.after_fit(state, *features.describe_fit(atoms, fit))
        if self.equaliser:
            missing = missing_terms(band, atoms, fit, log_noise)
            state = replace(state, filters=self.equaliser(state.links, state.filters, missing))

        weight, bias, slack, damping = self.fusion_terms(state.links, band.radio.synchronised, known_height)
        bias = F.pad(bias - F.pad(clock_error_m[..., None], (CLOCK, 0)), (0, 2))
        information, gradient = weight[..., None] * fit.information, weight * fit.gradient
        step, covariance, deviation = fuse(information, gradient, atoms.axes, bias, slack, damping)
        if known_height:
            step = F.pad(step[:, :2], (0, 1))
        step = step / (1 + step.square().sum(-1, keepdim=True)).sqrt()  # a trust region of 1 m
        clock_step_m = deviation[..., CLOCK].clamp(-LONGEST_CLOCK_STEP_M, LONGEST_CLOCK_STEP_M)
        clock_m, last_step = clock_m - clock_error_m + clock_step_m, features.describe_step(step, covariance)
        return replace(state, position=position + step, clock_m=clock_m, last_step=last_step)

    def log_noise(self, links: Tensor, band: Band) -> Tensor:
        """(N, R, modes): diffuse multipath plus white noise."""
        level, exponent, white = self.noise_head(links)[..., None].unbind(-2)
        profile = band.log_diffuse if self.config.diffuse_model else torch.zeros_like(band.log_diffuse)
        diffuse = within(level / 2, *LOG_DIFFUSE_NOISE) + within(exponent, *DIFFUSE_EXPONENT) * profile
        return torch.logaddexp(diffuse, within(white / 2, *LOG_WHITE_NOISE))

    def fusion_terms(self, links: Tensor, synchronised: bool, known_height: bool) -> tuple[Tensor, ...]:
        """For `fuse`: each link's weight (N, R, 1), bias (N, R, 4) and slack (N, R, 6), and the damping (N, 3)."""
        weight, bias, move, clock, turn, damping = self.link_head(links).split([1, 4, 3, 1, 1, 2], -1)
        clock = 3 * clock + LOG_MOVE_SLACK + (SYNCHRONISED_EXTRA if synchronised else FREE_EXTRA)
        move, turn = 3 * move + LOG_MOVE_SLACK, 3 * turn + LOG_TURN_SLACK
        slack = torch.cat([move, clock, turn, turn], -1).clamp(*LOG_SLACK).exp()
        horizontal, vertical = (2 * damping.mean(1)).clamp(*LOG_DAMPING).exp().unbind(-1)
        if known_height:
            vertical = vertical + KNOWN_HEIGHT_DAMPING
        damping = torch.stack([horizontal, horizontal, vertical], -1)
        return 2 * (2 * weight).sigmoid(), bias / 10, slack, damping
