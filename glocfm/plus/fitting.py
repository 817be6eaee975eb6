"""The physics of one refinement step. Nothing here is learned.

A link's channel Y (antennas × modes) is Σ gₖ·aₖ ⊗ eₖ plus noise, with gains gₖ ~ CN(0, priorₖ). The gains
follow by ridge regression. Linearising, with the gains free to change, leaves a quadratic cost ½θᵀHθ − bᵀθ
for each link, and the links' costs add up to one weighted least-squares step. θ holds a move of the
transmitter (3), a shift of the receiver's clock in metres (1), and a turn of its array (2).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from glocfm.dataset.channels import antenna_positions, squared_magnitude, steering
from glocfm.plus.band import Band
from glocfm.plus.images import Candidates, look_from


@dataclass(frozen=True)
class Atoms:
    """The candidate paths as seen from the current estimate. Moves are measured along `basis`."""

    observed: Tensor  # (N, R, antennas, modes)
    array: Tensor  # (N, R, K, antennas)
    delay: Tensor  # (N, R, K, modes)
    delay_slope: Tensor
    array_slope: Tensor  # (2, antennas): ∂aₖ/∂u ÷ aₖ, for the direction's y and z
    sensitivity: Tensor  # (N, R, K, 10): ∂u_y/∂θ (3), ∂u_z/∂θ (3), ∂length/∂θ (4)
    basis: Tensor  # (N, R, 3, 3): rows along the direct ray, across it and up
    length: Tensor  # (N, R, K)
    direction: Tensor  # (N, R, K, 3)


@dataclass(frozen=True)
class LinkFit:
    gains: Tensor  # (N, R, K)
    residual: Tensor  # (N, R, antennas, modes)
    information: Tensor  # H, (N, R, 6, 6)
    pull: Tensor  # b, (N, R, 6)
    misfit: Tensor  # (N, R): the whitened energy left, per value
    log_determinant: Tensor  # (N, R): of the covariance, per value


def build_atoms(band: Band, channels: Tensor, paths: Candidates, points: Tensor, clock_m: Tensor) -> Atoms:
    length, ray, direction = look_from(paths, points)
    x, y, z = ray[:, :, 0].unbind(-1)
    heading = torch.atan2(y, x)
    cos, sin, level = heading.cos(), heading.sin(), torch.hypot(x, y)
    basis = torch.stack([x, y, z, -sin, cos, 0 * z, -z * cos, -z * sin, level], -1).unflatten(-1, (3, 3))
    turning = (paths.frames.mT[..., 1:, :] - direction[..., 1:, None] * ray[..., None, :]) / length[
        ..., None, None
    ]
    by_position = (torch.cat([turning, ray[..., None, :]], -2).flatten(2, 3) @ basis.mT).view(
        *length.shape, 9
    )
    delay, delay_slope = band.mode_response(length - length[..., :1])
    return Atoms(
        band.modes(channels, length[..., 0] + clock_m),
        steering(band.radio, direction),
        delay,
        delay_slope,
        2j * torch.pi * antenna_positions(band.radio, points.device).T,
        torch.nn.functional.pad(by_position, (0, 1), value=1.0),
        basis,
        length,
        direction,
    )


def fit_links(atoms: Atoms, log_prior: Tensor, log_noise: Tensor, trust: Tensor) -> LinkFit:
    """`log_prior` and `trust` (N, R, K) are for each path, and `log_noise` (N, R, modes) for each mode.

    `trust` says how far a path's geometry is believed when it pulls on the position.
    """
    whiten, spread = (-log_noise / 2).exp()[:, :, None], (log_prior / 2).exp()[..., None]
    observed, array = atoms.observed * whiten, atoms.array
    scale = spread * whiten
    delay = atoms.delay * scale
    adjoint, delay_conjugate = array.conj().resolve_conj(), delay.conj().resolve_conj()

    # The atoms are outer products, so their Gram matrix is the product of two small ones.
    gram = (adjoint @ array.mT) * (delay_conjugate @ delay.mT)
    factor = torch.linalg.cholesky_ex(gram + torch.eye(gram.shape[-1], device=gram.device)).L
    matched = ((adjoint @ observed) * delay_conjugate).sum(-1, keepdim=True)
    halfway = torch.linalg.solve_triangular(factor, matched, upper=False)
    gains = torch.linalg.solve_triangular(factor.mH, halfway, upper=True)
    residual = observed - array.mT @ (gains * delay)

    believed = gains * trust[..., None]
    modes = delay.shape[-1]
    turning = (
        torch.cat([atoms.sensitivity[..., :6], atoms.direction[..., :1]], -1)[..., None]
        * (believed * delay)[..., None, :]
    )
    stretching = atoms.sensitivity[..., 6:, None] * (believed * scale * atoms.delay_slope)[..., None, :]
    across, up, turned = (array.mT @ turning.flatten(-2)).split([3 * modes, 3 * modes, modes], -1)
    farther, later = (array.mT @ stretching.flatten(-2)).split([3 * modes, modes], -1)
    by_y, by_z = atoms.array_slope[..., None]
    jacobian = torch.cat([farther + across * by_y + up * by_z, later, turned * by_y, turned * by_z], -1)
    overlap = ((adjoint @ jacobian).unflatten(-1, (6, modes)) * delay_conjugate[..., None, :]).sum(-1)
    absorbed = as_real_rows(torch.linalg.solve_triangular(factor, overlap, upper=False).mT)
    jacobian = as_real_rows(jacobian.unflatten(-1, (6, modes)).transpose(-2, -3).flatten(-2))

    values = observed.shape[-2] * modes
    log_determinant = 2 * factor.diagonal(dim1=-2, dim2=-1).real.log().sum(-1) / values + log_noise.mean(-1)
    return LinkFit(
        (gains * spread)[..., 0],
        residual / whiten,
        2 * (jacobian @ jacobian.mT - absorbed @ absorbed.mT),
        2 * (jacobian * as_real_rows(residual.flatten(-2))[..., None, :]).sum(-1),
        (squared_magnitude(residual).sum((-1, -2)) + squared_magnitude(gains).sum((-1, -2))) / values,
        log_determinant,
    )


def as_real_rows(values: Tensor) -> Tensor:
    """(..., n) complex → (..., 2n) real, whose dot products are the real parts of the complex ones."""
    return torch.view_as_real(values.contiguous()).flatten(-2)


def fuse(
    information: Tensor, pull: Tensor, basis: Tensor, bias: Tensor, slack: Tensor, damping: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The step (N, 3) that all links agree on, its covariance, and each link's own deviation (N, R, 6).

    A link's θ is the common step, plus `bias`, plus a deviation with the variances `slack` (N, R, 6). Slack
    covers errors in a receiver's pose and clock. `damping` (N, 3) is the step's prior precision.
    """
    pull = pull - (information * bias[..., None, :]).sum(-1)
    softened = information * slack[..., None, :] + torch.eye(6, device=pull.device)
    solved = torch.linalg.solve_ex(softened, torch.cat([information[..., :3], pull[..., None]], -1)).result
    information, pull = solved[..., :3] @ basis, solved[..., 3]
    total = (basis.mT @ information[..., :3, :]).sum(1) + damping.diag_embed()
    covariance = torch.linalg.inv_ex(total).inverse
    step = (covariance * (basis * pull[..., :3, None]).sum((1, 2))[:, None]).sum(-1)
    return step, covariance, slack * (pull - (information * step[:, None, None]).sum(-1))
