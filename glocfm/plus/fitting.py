"""The physics of one refinement step. Nothing here is learned.

A link's channel Y (antennas × modes) is Σ gₖ·aₖ ⊗ eₖ plus noise, with gains gₖ ~ CN(0, priorₖ). The gains
follow by ridge regression. Linearising, with the gains free to change, leaves a quadratic cost ½θᵀHθ − bᵀθ
for each link, and the links' costs add up to one weighted least-squares step. θ holds a move of the
transmitter (3), a shift of the receiver's clock in metres (1), and a turn of its array (2).

An array is symmetric about its centre, so one unitary change of its antennas, `to_real_array`, makes every aₖ
real. All the sums over antennas and modes then split into products of small, mostly real Gram matrices.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from glocfm.dataset.channels import antenna_positions, squared_magnitude
from glocfm.plus.band import Band
from glocfm.plus.images import Candidates, look_from


@dataclass(frozen=True)
class Atoms:
    """The candidate paths as seen from the current estimate. Moves are measured along `basis`."""

    observed: Tensor  # (N, R, antennas, modes)
    array: Tensor  # (N, R, 3K, antennas), real: ∂aₖ/∂u for the direction's y, the same for its z, and aₖ
    beams: Tensor  # (N, R, K, modes): aₖᵀ·Y
    delay: Tensor  # (N, R, K, modes)
    delay_slope: Tensor
    sensitivity: Tensor  # (N, R, 3K, 6): ∂u_y/∂θ, ∂u_z/∂θ and ∂length/∂θ
    basis: Tensor  # (N, R, 3, 3): rows along the direct ray, across it and up
    length: Tensor  # (N, R, K)
    direction: Tensor  # (N, R, K, 3)


@dataclass(frozen=True)
class LinkFit:
    gains: Tensor  # (N, R, K)
    residual: Tensor  # (N, R, antennas, modes)
    residual_beams: Tensor  # (N, R, 3K, modes): its products with the rows of `Atoms.array`
    information: Tensor  # H, (N, R, 6, 6)
    pull: Tensor  # b, (N, R, 6)
    misfit: Tensor  # (N, R): the whitened energy left, per value
    log_determinant: Tensor  # (N, R): of the covariance, per value


def to_real_array(channels: Tensor) -> Tensor:
    """(..., antennas, bins), with each steering vector exp(jφ) turned into cos φ + sin φ."""
    return (0.5 - 0.5j) * channels + (0.5 + 0.5j) * channels.flip(-2)


def build_atoms(band: Band, channels: Tensor, paths: Candidates, points: Tensor, clock_m: Tensor) -> Atoms:
    """`channels` have been through `to_real_array`."""
    length, ray, direction = look_from(paths, points)
    x, y, z = ray[:, :, 0].unbind(-1)
    heading = torch.atan2(y, x)
    cos, sin, level = heading.cos(), heading.sin(), torch.hypot(x, y)
    basis = torch.stack([x, y, z, -sin, cos, 0 * z, -z * cos, -z * sin, level], -1).unflatten(-1, (3, 3))
    turning = (paths.frames.mT[..., 1:, :] - direction[..., 1:, None] * ray[..., None, :]) / length[
        ..., None, None
    ]
    by_position = torch.cat([*turning.unbind(-2), ray], -2) @ basis.mT
    ahead, none = direction[..., 0], torch.zeros_like(length)
    by_receiver = [
        torch.cat(parts, -1) for parts in ((none, none, 1 + none), (ahead, none, none), (none, ahead, none))
    ]

    places = 2 * torch.pi * antenna_positions(band.radio, points.device).T
    array = 2**0.5 * (direction[..., 1:] @ places + torch.pi / 4).sin()
    slope = array.flip(-1)  # cos φ − sin φ
    observed = band.modes(channels, length[..., 0] + clock_m)
    delay, delay_slope = band.mode_response(length - length[..., :1])
    return Atoms(
        observed,
        torch.cat([slope * places[0], slope * places[1], array], -2),
        real_product(array, observed),
        delay,
        delay_slope,
        torch.cat([by_position, torch.stack(by_receiver, -1)], -1),
        basis,
        length,
        direction,
    )


def fit_links(atoms: Atoms, log_prior: Tensor, log_noise: Tensor, trust: Tensor) -> LinkFit:
    """`log_prior` and `trust` (N, R, K) are for each path, and `log_noise` (N, R, modes) for each mode.

    `trust` says how far a path's geometry is believed when it pulls on the position.
    """
    whiten, spread = (-log_noise / 2).exp()[:, :, None], (log_prior / 2).exp()[..., None]
    count, scale = trust.shape[-1], spread * whiten
    delay = atoms.delay * scale
    array_gram, delay_conjugate = atoms.array @ atoms.array.mT, delay.conj().resolve_conj()

    gram = array_gram[..., -count:, -count:] * (delay_conjugate @ delay.mT)
    factor = torch.linalg.cholesky_ex(gram + torch.eye(count, device=gram.device)).L
    matched = (atoms.beams * whiten * delay_conjugate).sum(-1, keepdim=True)
    halfway = torch.linalg.solve_triangular(factor, matched, upper=False)
    gains = torch.linalg.solve_triangular(factor.mH, halfway, upper=True)
    residual = atoms.observed - real_product(atoms.array[..., -count:, :].mT, gains * spread * atoms.delay)
    residual_beams = real_product(atoms.array, residual)

    # The derivative by θ is Σᵢ sensitivityᵢ · arrayᵢ ⊗ partnerᵢ, over three terms for each path.
    believed = gains * trust[..., None]
    turned = believed * delay
    partners = as_real_rows(torch.cat([turned, turned, believed * scale * atoms.delay_slope], -2))
    information = atoms.sensitivity.mT @ ((partners @ partners.mT).mul_(array_gram) @ atoms.sensitivity)
    # The part of it that the gains can absorb, from the real and imaginary parts of its overlap with each atom.
    overlap = as_real_rows(torch.cat([delay, 1j * delay], -2)) @ partners.mT
    overlap = overlap.unflatten(-2, (2, count)).mul_(array_gram[..., None, -count:, :]).flatten(-3, -2)
    overlap = torch.complex(*(overlap @ atoms.sensitivity).chunk(2, -2))
    absorbed = as_real_rows(torch.linalg.solve_triangular(factor, overlap, upper=False).mT)
    real_whiten = whiten.repeat_interleave(2, -1)
    urge = (partners * as_real_rows(residual_beams) * real_whiten).sum(-1)

    values = residual.shape[-2] * residual.shape[-1]
    energy = (as_real_rows(residual) * real_whiten).square().sum((-1, -2)) + squared_magnitude(gains).sum(
        (-1, -2)
    )
    return LinkFit(
        (gains * spread)[..., 0],
        residual,
        residual_beams,
        2 * (information - absorbed @ absorbed.mT),
        2 * (urge[..., None, :] @ atoms.sensitivity)[..., 0, :],
        energy / values,
        2 * factor.diagonal(dim1=-2, dim2=-1).real.log().sum(-1) / values + log_noise.mean(-1),
    )


def real_product(real: Tensor, values: Tensor) -> Tensor:
    """A real matrix times a complex one, in half the operations of two complex ones."""
    return torch.view_as_complex((real @ as_real_rows(values)).unflatten(-1, (-1, 2)))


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
