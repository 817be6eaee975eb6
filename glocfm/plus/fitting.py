"""The physics of one refinement step: a Gauss–Newton step with the gains eliminated. Nothing here is learned.

Start with `tests/indoor/plain_link_fit.py`, which is the same fit with its matrices written out.

A link's channel, antennas × modes, is y = Σₖ gₖ·aₖ ⊗ eₖ + noise. Path k has the gain gₖ ~ CN(0, priorₖ), the
steering vector aₖ and the response eₖ. Scale the noise and the priors to 1, and let A have the atoms aₖ ⊗ eₖ as
columns. With θ a move of the transmitter (3), a shift of the clock in metres (1) and a turn of the array (2):

    gains        g = G⁻¹Aᴴy, with G = AᴴA + I     ridge regression, which leaves the residual r = y − Ag
    Jacobian     J = ∂(Ag)/∂θ
    gradient     b = 2 Re Jᴴr                     of the log-likelihood
    information  H = 2 Re (JᴴJ − JᴴA·G⁻¹·AᴴJ)     a Schur complement, since the gains are free to change

A and J are never formed. Their columns are sums of Kronecker products, so each product above splits into a Gram
matrix over antennas times one over modes. `to_real_array` makes the first of these real.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from glocfm.dataset.arrays import Antennas
from glocfm.dataset.channels import squared_magnitude
from glocfm.plus.band import Band
from glocfm.plus.images import ImagePaths, look_from

CLOCK = 3  # its place in θ


@dataclass(frozen=True)
class Atoms:
    """The paths as seen from the current estimate. An axis of 3K is by u_y, then by u_z, then by length."""

    observed: Tensor  # y, (N, R, antennas, modes)
    in_use: Tensor  # (N, R, antennas): 0 where y and the steering vectors are zero, and otherwise 1
    steering: Tensor  # (N, R, 3K, antennas), real: ∂aₖ/∂u_y, ∂aₖ/∂u_z and aₖ
    beams: Tensor  # (N, R, K, modes): aₖᵀy
    response: Tensor  # eₖ, (N, R, K, modes)
    response_slope: Tensor  # ∂eₖ/∂length
    path_jacobian: Tensor  # (N, R, 3K, 6): ∂u_y/∂θ, ∂u_z/∂θ and ∂length/∂θ
    axes: Tensor  # (N, R, 3, 3): the axes of θ's move, as rows: along the direct ray, across it and up
    length: Tensor  # (N, R, K)
    direction: Tensor  # u, (N, R, K, 3), in the array's frame

    @property
    def antenna_count(self) -> Tensor:
        """(N, R, 1)."""
        return self.in_use.sum(-1, keepdim=True).clamp(min=1)


@dataclass(frozen=True)
class LinkFit:
    gains: Tensor  # (N, R, K), in the channel's units
    residual: Tensor  # (N, R, antennas, modes), likewise
    residual_beams: Tensor  # (N, R, 3K, modes): its products with the rows of `Atoms.steering`
    information: Tensor  # H, (N, R, 6, 6)
    gradient: Tensor  # b, (N, R, 6)
    misfit: Tensor  # (N, R): |r|² + |g|², per value of y
    log_determinant: Tensor  # (N, R): of y's covariance, per value


def to_real_array(channels: Tensor, antennas: Antennas) -> Tensor:
    """A unitary map of (N, R, antennas, bins). An array is symmetric, so it turns exp(jφ) into cos φ + sin φ."""
    return (0.5 - 0.5j) * channels + (0.5 + 0.5j) * antennas.opposite(channels)


def build_atoms(
    band: Band, antennas: Antennas, channels: Tensor, paths: ImagePaths, points: Tensor, clock_m: Tensor
) -> Atoms:
    """`channels` (N, R, antennas, bins) have been through `to_real_array`. `points` is (N, 3), `clock_m` (N, R)."""
    length, ray, direction = look_from(paths, points)
    x, y, z = ray[:, :, 0].unbind(-1)
    azimuth = torch.atan2(y, x)
    cos, sin, level, zero = azimuth.cos(), azimuth.sin(), torch.hypot(x, y), torch.zeros_like(z)
    axes = torch.stack([x, y, z, -sin, cos, zero, -z * cos, -z * sin, level], -1).unflatten(-1, (3, 3))

    # A move along a ray lengthens it, and a move across it turns it. The clock adds to every length.
    across = paths.frames.mT[..., 1:, :] - direction[..., 1:, None] * ray[..., None, :]  # (N, R, K, 2, 3)
    by_move = torch.cat([*(across / length[..., None, None]).unbind(-2), ray], -2) @ axes.mT
    u_x, zero, one = direction[..., 0], torch.zeros_like(length), torch.ones_like(length)
    by_receiver = [torch.cat(part, -1) for part in ((zero, zero, one), (u_x, zero, zero), (zero, u_x, zero))]
    path_jacobian = torch.cat([by_move, torch.stack(by_receiver, -1)], -1)

    in_use = (channels[..., 0] != 0).float()
    phase, size = 2 * torch.pi * antennas.turns(direction) + torch.pi / 4, 2**0.5 * in_use[:, :, None]
    steering, by_phase = size * phase.sin(), size * phase.cos()  # cos φ + sin φ, and cos φ − sin φ
    by_u_y, by_u_z = 2 * torch.pi * antennas.positions[:, None].movedim(-1, 0)  # ∂φ/∂u, (R, 1, antennas)
    observed = band.modes(channels, length[..., 0] + clock_m)
    response, response_slope = band.mode_response(length - length[..., :1])
    rows = torch.cat([by_phase * by_u_y, by_phase * by_u_z, steering], -2)
    beams = real_product(steering, observed)
    return Atoms(
        observed, in_use, rows, beams, response, response_slope, path_jacobian, axes, length, direction
    )


def fit_links(atoms: Atoms, log_prior: Tensor, log_noise: Tensor, trust: Tensor) -> LinkFit:
    """`log_prior` (N, R, K) and `log_noise` (N, R, modes) are log variances.

    `trust` (N, R, K) scales each path's part of J: how far its geometry may move the estimate.
    """
    whiten, prior_std = (-log_noise / 2).exp()[:, :, None], (log_prior / 2).exp()[..., None]
    count, scale = trust.shape[-1], prior_std * whiten
    response = atoms.response * scale
    steering_gram, conjugate = atoms.steering @ atoms.steering.mT, response.conj().resolve_conj()

    # Ridge regression, by the Cholesky factor L of G. The last K rows of `steering` are the aₖ.
    gram = steering_gram[..., -count:, -count:] * (conjugate @ response.mT)  # AᴴA, (N, R, K, K)
    cholesky = torch.linalg.cholesky_ex(gram + torch.eye(count, device=gram.device)).L
    matched = (atoms.beams * whiten * conjugate).sum(-1, keepdim=True)  # Aᴴy, (N, R, K, 1)
    halfway = torch.linalg.solve_triangular(cholesky, matched, upper=False)
    gains = torch.linalg.solve_triangular(cholesky.mH, halfway, upper=True)
    fitted = real_product(atoms.steering[..., -count:, :].mT, gains * prior_std * atoms.response)
    residual = atoms.observed - fitted
    residual_beams = real_product(atoms.steering, residual)

    # J = D · path_jacobian, where column i of D, one of 3K, is steeringᵢ ⊗ mode_factorsᵢ.
    trusted = gains * trust[..., None]
    by_angle = trusted * response
    mode_factors = as_real_rows(torch.cat([by_angle, by_angle, trusted * scale * atoms.response_slope], -2))
    derivative_gram = (mode_factors @ mode_factors.mT).mul_(steering_gram)  # Re DᴴD, (N, R, 3K, 3K)
    jacobian_gram = atoms.path_jacobian.mT @ (derivative_gram @ atoms.path_jacobian)  # Re JᴴJ
    # AᴴD, with its real parts above its imaginary ones: (N, R, 2K, 3K).
    cross = as_real_rows(torch.cat([response, 1j * response], -2)) @ mode_factors.mT
    cross = cross.unflatten(-2, (2, count)).mul_(steering_gram[..., None, -count:, :]).flatten(-3, -2)
    cross = torch.complex(*(cross @ atoms.path_jacobian).chunk(2, -2))  # AᴴJ, (N, R, K, 6)
    absorbed = as_real_rows(torch.linalg.solve_triangular(cholesky, cross, upper=False).mT)  # (L⁻¹AᴴJ)ᵀ
    information = 2 * (jacobian_gram - absorbed @ absorbed.mT)
    real_whiten = whiten.repeat_interleave(2, -1)
    path_gradient = (mode_factors * as_real_rows(residual_beams) * real_whiten).sum(-1)  # Re Dᴴr, (N, R, 3K)
    gradient = 2 * (path_gradient[..., None, :] @ atoms.path_jacobian)[..., 0, :]

    values = atoms.antenna_count[..., 0] * residual.shape[-1]
    energy = (as_real_rows(residual) * real_whiten).square().sum((-1, -2))
    misfit = (energy + squared_magnitude(gains).sum((-1, -2))) / values
    log_determinant = 2 * cholesky.diagonal(0, -2, -1).real.log().sum(-1) / values + log_noise.mean(-1)
    gains = (gains * prior_std)[..., 0]
    return LinkFit(gains, residual, residual_beams, information, gradient, misfit, log_determinant)


def real_product(real: Tensor, values: Tensor) -> Tensor:
    """A real matrix times a complex one, in half the operations of two complex ones."""
    return torch.view_as_complex((real @ as_real_rows(values)).unflatten(-1, (-1, 2)))


def as_real_rows(values: Tensor) -> Tensor:
    """(..., n) complex → (..., 2n) real, whose dot products are the real parts of the complex ones."""
    return torch.view_as_real(values.contiguous()).flatten(-2)


def fuse(
    information: Tensor, gradient: Tensor, axes: Tensor, bias: Tensor, slack: Tensor, damping: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The step (N, 3) that all links agree on, its covariance (N, 3, 3), and each link's deviation (N, R, 6).

    A link's θ is the step, plus `bias`, plus a deviation with the variances S = `slack`; both are (N, R, 6).
    Slack covers errors in a receiver's pose and clock. Marginalising it multiplies H and b by (I + HS)⁻¹.
    `damping` (N, 3) is the step's prior information, as in Levenberg–Marquardt.
    """
    gradient = gradient - (information * bias[..., None, :]).sum(-1)
    softening = information * slack[..., None, :] + torch.eye(6, device=gradient.device)
    both = torch.cat([information[..., :3], gradient[..., None]], -1)
    solved = torch.linalg.solve_ex(softening, both).result
    information, gradient = solved[..., :3] @ axes, solved[..., 3]  # (N, R, 6, 3) and (N, R, 6)
    total = (axes.mT @ information[..., :3, :]).sum(1) + damping.diag_embed()
    covariance = torch.linalg.inv_ex(total).inverse
    step = (covariance * (axes * gradient[..., :3, None]).sum((1, 2))[:, None]).sum(-1)
    return step, covariance, slack * (gradient - (information * step[:, None, None]).sum(-1))
