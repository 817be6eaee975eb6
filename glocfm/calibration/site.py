"""Calibrating a site: a blind start if the antennas need one, then rounds of locating and adjusting."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import trange

from common.errors import InputError
from glocfm.calibration import bundle
from glocfm.calibration.blind import POSE, Bearings
from glocfm.calibration.channel_fit import ChannelFit, fit_channels, linearise
from glocfm.calibration.directions import FEWEST_PLACES, places_of, strongest_arrivals
from glocfm.dataset.scene import Scene
from glocfm.plus.network import GLocFMPlus

MOST_ROUNDS, SETTLED_M = 8, 0.005
# The standard deviations that the prior chooses from.
MOVES_M = (0.001, 0.01, 0.025, 0.05, 0.1)
TURNS_RAD = (0.0005, 0.005, 0.015, 0.04, 0.1)
GAINS = (0.001, 0.03, 0.1, 0.3)  # radians, or nepers
ANY_PHASE_RAD = 1.0
ANCHORING_PLACES = 3  # fewer known ones would pass their own multipath on to every fix
ERROR_PER_DOUBT = (
    1.5  # on the validation rooms: links share some of their errors, which the covariance misses
)
DOUBTFUL = 3.0  # a fix whose radius is this many times the median has half the weight


@dataclass(frozen=True)
class SiteFit:
    scene: Scene  # with the receivers' new poses
    gains: np.ndarray  # (R, A): what each antenna multiplies its channel by
    error_m: float  # the error that the calibration itself is expected to leave in a fix
    places: int
    before: ChannelFit
    after: ChannelFit


def prior_parts(scene: Scene, any_phase: bool, anchored: bool) -> list[tuple[Tensor, tuple[float, ...]]]:
    """The ways in which a site may be off: each one's covariance (R × P, R × P), and its possible sizes."""
    receivers, antennas = len(scene.receivers), len(scene.radio.antennas)
    positions = scene.antennas(torch.device("cpu")).positions.double()
    slopes = F.pad(2 * np.pi * positions, (0, 0, POSE, antennas)).flatten(0, 1)
    kinds = torch.tensor([0, 0, 0, 1, 1, 2] + [3] * antennas + [4] * antennas)
    move, tilt, heading, phase, amplitude = ((kinds == kind).double().diag() for kind in range(5))
    each = torch.eye(receivers).double()
    alike = torch.tensor([[one == other for other in scene.arrays] for one in scene.arrays]).double()
    # A ramp steers them all aside. Under a ceiling that only shifts the fixes, and labels alone can show it.
    ramp = alike.kron(torch.ones_like(phase)) * (slopes @ slopes.T)
    return [
        (each.kron(phase), (ANY_PHASE_RAD,) if any_phase else GAINS),
        (each.kron(amplitude), GAINS),
        (alike.kron(phase), GAINS),  # arrays of one design share much of their error
        (alike.kron(amplitude), GAINS),
        (ramp, TURNS_RAD[-1:] if anchored else TURNS_RAD),
        (each.kron(tilt), TURNS_RAD),
        (each.kron(heading), TURNS_RAD),
        (each.kron(move), MOVES_M),
    ]


def adjust(
    fit: ChannelFit, scene: Scene, places: np.ndarray, labels: Tensor, so_far: Tensor, any_phase: bool = False
) -> bundle.Step:
    """One step from the receivers' parameters `so_far` (R, P), at which `fit` was made."""
    labelled = np.unique(places[labels.isfinite().all(1).cpu().numpy()])
    parts = prior_parts(scene, any_phase, anchored=len(labelled) >= ANCHORING_PLACES)
    parts, so_far = [(shape.to(so_far.device), scales) for shape, scales in parts], so_far.flatten().double()

    def held(information: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
        prior = bundle.likeliest_prior(information, gradient + information @ so_far, parts)
        return bundle.posterior(information, gradient, so_far, prior)

    # Samples from one place share their multipath, and so count as one.
    repeats = torch.from_numpy(np.bincount(places)[places]).to(so_far)
    weight = 1 / repeats / (1 + (fit.radius90 / fit.radius90.median() / DOUBTFUL) ** 2)
    weight = weight[:, None].expand_as(fit.explained)
    return bundle.solve_robustly(linearise(fit, scene), weight, (labels - fit.position).double(), held)


@torch.no_grad()
def calibrate_site(model: GLocFMPlus, scene: Scene, channels: Tensor, labels: Tensor) -> SiteFit:
    """`channels` (S, R, A, bins) have been through `restart_clocks`. `labels` (S, 3) are NaN where unknown."""
    height = [labels[:, 2]] if labels[:, 2].isfinite().all() else []
    free, antennas = scene.with_free_clocks(), channels.shape[2]
    arrivals = strongest_arrivals(model.basis(free.radio, channels.device), channels)
    places = places_of(arrivals)
    if (count := len(np.unique(places))) < FEWEST_PLACES:
        raise InputError(
            f"the transmitter does not move enough: the receivers tell {count} of its places apart, and "
            f"calibrating needs {FEWEST_PLACES}; walk it all round the room"
        )
    change = channels.real.new_zeros(len(scene.receivers), POSE + 2 * antennas)
    first_phases, bearings = torch.zeros_like(change[:, :antennas]), Bearings(free, arrivals)
    any_phase = not bearings.usable_as_given()
    if any_phase:
        change[:, :POSE], first_phases = bearings.calibrate(labels)

    def changed(scene: Scene) -> tuple[Scene, Tensor]:
        move, turn, phase, amplitude = change.split([3, 3, antennas, antennas], 1)
        gains = torch.polar((amplitude - amplitude.mean(1, keepdim=True)).exp(), first_phases + phase)
        return scene.with_poses_changed(move.cpu().double().numpy(), turn.cpu().double().numpy()), gains

    def refit() -> tuple[ChannelFit, Scene]:
        moved, gains = changed(free)
        return fit_channels(model, model.prepare(moved), channels / gains[..., None], *height), moved

    before = fit_channels(model, model.prepare(free), channels, *height)
    fit, moved = refit() if any_phase else (before, free)
    for _ in trange(MOST_ROUNDS, desc="calibrating", unit="round", leave=False, delay=5):
        step = adjust(fit, moved, places, labels, change, any_phase)
        change += step.receivers
        fit, moved = refit()
        if step.moved_m.median() < SETTLED_M:
            break
    scene, gains = changed(scene)
    return SiteFit(
        scene, gains.cpu().numpy(), ERROR_PER_DOUBT * float(step.doubt_m.median()), count, before, fit
    )
