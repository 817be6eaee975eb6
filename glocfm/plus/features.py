"""What the networks are shown.

A bare number here has no physical meaning: it floors a logarithm, or shifts and scales an input to about ±1.
Trained weights depend on every one, and on the inputs' order.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from glocfm.dataset.channels import squared_magnitude
from glocfm.dataset.scene import Scene, as_tensor
from glocfm.plus.band import MODES, Band
from glocfm.plus.fitting import CLOCK, Atoms, LinkFit, as_real_rows
from glocfm.plus.images import PATH_FEATURES, ImagePaths

SETUP_FEATURES, STEP_FEATURES = 7, 6
# How many there are of a path, and of a link.
GEOMETRY_FEATURES = (PATH_FEATURES + 6, MODES + 6 + SETUP_FEATURES + STEP_FEATURES)
FIT_FEATURES = (5, MODES + 12)
POWER_FLOOR = 1e-4  # of a link's power. It keeps noise-free channels within what training has seen.
RIVAL_M = 0.3  # ends further apart than this are different answers


def power_level(power: Tensor) -> Tensor:
    """In units of about 17 dB."""
    return (power + POWER_FLOOR).log() / 4 + 1


def mode_levels(values: Tensor, antennas: Tensor) -> Tensor:
    """(..., antennas, modes) → (..., MODES), padded for radios with very few subcarriers."""
    power = as_real_rows(values).square().sum(-2) / antennas
    return F.pad(power_level(power[..., ::2] + power[..., 1::2]), (0, MODES - values.shape[-1]))


def soft_log(values: Tensor, unit: float) -> Tensor:
    """Linear up to `unit` and logarithmic beyond, with either sign."""
    return (values * (1 / unit)).asinh() / 2


def describe_setup(scene: Scene, band: Band) -> Tensor:
    """Each receiver's hardware, relative to the paper's. `Refiner.expect` adds whether the height is known."""
    features = []
    for array in scene.arrays:
        ratios = [band.span_hz / 80e6, array.rows / 4, array.cols / 4, len(scene.receivers) / 4]
        features.append(
            [*map(math.log, ratios), 4 * array.spacing_wavelengths - 2, not scene.radio.synchronised]
        )
    return as_tensor(features, band.device)


@torch.no_grad()
def describe_geometry(
    atoms: Atoms, paths: ImagePaths, log_share: Tensor, clock_m: Tensor, setup: Tensor, last_step: Tensor
) -> tuple[Tensor, Tensor]:
    """What is known before the fit, for each path (N, R, K, ...) and for each link (N, R, ...)."""
    matched = (atoms.beams * atoms.response.conj()).sum(-1) / atoms.antenna_count
    off_direct = (atoms.direction - atoms.direction[:, :, :1])[..., 1:].abs()
    excess_m = (atoms.length - atoms.length[..., :1]).abs()
    scalars = [log_share / 4 + 1, power_level(squared_magnitude(matched) / MODES), excess_m.log1p() - 1]
    of_path = [paths.features, torch.stack(scalars, -1), off_direct, atoms.direction[..., :1]]

    range_m, sin_elevation = atoms.length[..., 0], atoms.axes[..., 0, 2]
    scalars = [range_m.log() - 1, sin_elevation, soft_log(clock_m, unit=0.2)]
    shared = [values.expand(*range_m.shape, -1) for values in (setup, last_step[:, None])]
    of_link = [
        mode_levels(atoms.observed, atoms.antenna_count),
        atoms.direction[:, :, 0],
        torch.stack(scalars, -1),
        *shared,
    ]
    return torch.cat(of_path, -1), torch.cat(of_link, -1)


@torch.no_grad()
def describe_fit(atoms: Atoms, fit: LinkFit) -> tuple[Tensor, Tensor]:
    """What the fit found: each path's power and its own gradient, and the step that each link would take alone."""
    antennas, beams = atoms.antenna_count, fit.residual_beams.unflatten(2, (3, -1))
    by_u_y, by_u_z, unexplained = (beams * atoms.response.conj()[:, :, None]).sum(-1).unbind(2)
    by_length = (beams[:, :, 2] * atoms.response_slope.conj()).sum(-1)
    power = squared_magnitude(fit.gains)
    per_gain = fit.gains.conj() / (power + 0.01) / antennas
    path_gradient = (torch.stack([by_u_y, by_u_z, 5 * by_length], -1) * per_gain[..., None]).real
    levels = [power_level(power / MODES), power_level(squared_magnitude(unexplained / antennas))]
    of_path = [torch.stack(levels, -1), (path_gradient * 5).asinh()]

    # In the position and the clock only, with a prior of 1 m on each.
    information, gradient = fit.information[..., :4, :4], fit.gradient[..., :4]
    covariance = torch.linalg.inv_ex(information + torch.eye(4, device=power.device)).inverse
    step_m = (covariance * gradient[..., None, :]).sum(-1)
    improvement = (step_m * gradient).sum(-1).clamp(min=0).log1p() / 3  # from the Newton decrement
    range_step = soft_log(step_m[..., 0] + step_m[..., CLOCK], unit=0.05)
    scalars = [(fit.misfit + 1e-3).log(), fit.log_determinant / 2 + 1.5, improvement, range_step]
    variances = covariance.diagonal(0, -2, -1).clamp(min=1e-7).log() / 4 + 1
    of_link = [
        mode_levels(fit.residual, antennas),
        soft_log(step_m, unit=1 / 30),
        variances,
        torch.stack(scalars, -1),
    ]
    return torch.cat(of_path, -1).nan_to_num(0, 0, 0), torch.cat(of_link, -1).nan_to_num(0, 0, 0)


@torch.no_grad()
def describe_step(step_m: Tensor, covariance: Tensor) -> Tensor:
    """(N, 3) and (N, 3, 3) → (N, STEP_FEATURES)."""
    variances = covariance.diagonal(0, -2, -1).clamp(1e-6, 10)
    return torch.cat([(step_m.abs() + 1e-3).log() / 2 + 1.5, variances.log() / 4 + 1.5], -1)


def describe_start(cosine: Tensor, moved_m: Tensor) -> Tensor:
    """A start's score in the search, and how far it was then moved: (N,) each → (N, 2)."""
    return torch.stack([4 * cosine - 3, (moved_m.detach() + 0.05).log()], -1)


@torch.no_grad()
def describe_rivals(probability: Tensor, apart_m: Tensor) -> Tensor:
    """How far a sample's ends lie from the chosen one, and how likely a distant one is: (S, C) each → (S, 2)."""
    mean_m, elsewhere = (probability * apart_m).sum(1), probability.where(apart_m > RIVAL_M, 0).sum(1)
    return torch.stack([(mean_m + 0.01).log() / 2 + 2, 4 * elsewhere], 1)
