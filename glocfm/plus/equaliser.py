"""Undoing a receive filter that nobody measured.

A link's log response is a Legendre series over the band, Σₘ cₘ·Pₘ(f), with complex cₘ. For small cₘ the filter adds
Σₘ cₘ·Pₘ(f)·ŷ to the fitted channel ŷ, so they follow from the residual by weighted least squares. P₀ is a gain and
the imaginary part of c₁ a delay, which the fit has parameters of its own for.
"""

import torch
from torch import Tensor, nn

from glocfm.layers import mlp, start_at_zero
from glocfm.plus.band import FILTER_DEGREE, Band
from glocfm.plus.fitting import Atoms, LinkFit, as_real_rows

TERMS = 2 * FILTER_DEGREE  # the real and imaginary parts of c₁ and above
WITHOUT_DELAY = [term != 1 for term in range(TERMS)]
PRIOR_NEPERS = 0.3
LARGEST_NEPERS = 1.0


@torch.no_grad()
def missing_terms(band: Band, atoms: Atoms, fit: LinkFit, log_noise: Tensor) -> Tensor:
    """(N, R, TERMS): the filter that would explain the most of the residual."""
    fitted, weight = atoms.observed - fit.residual, (-log_noise).exp()[..., None, :]
    terms = band.filter_terms  # (degree + 1, modes, modes): multiplying by each Pₘ
    shaped = ((fitted.mH @ fitted) @ terms.transpose(0, 1).flatten(1)).unflatten(-1, (len(terms), -1))
    products = torch.cat([shaped, (fitted.mH @ fit.residual)[..., None, :]], -2) * weight[..., None, :]
    system = (products.transpose(-2, -3).flatten(-2) @ terms.flatten(1).mH).mT  # [information, gradient]
    ridge = torch.eye(len(terms), device=terms.device) / PRIOR_NEPERS**2
    found = torch.linalg.solve_ex(system[..., :-1] + ridge, system[..., -1]).result
    return as_real_rows(found[..., 1:]).nan_to_num(0, 0, 0)


def equalised(band: Band, channels: Tensor, terms: Tensor) -> Tensor:
    """Channels (N, R, antennas, bins) without the filter (N, R, TERMS), and with the power that they had."""
    nepers, radians = terms.unflatten(-1, (-1, 2)).movedim(-1, 0) @ band.filter_shapes
    size = (-nepers).exp()
    size = size * nepers.mul(2).exp().mean(-1, keepdim=True).sqrt()
    return channels * torch.complex(size * radians.cos(), -size * radians.sin())[:, :, None]


class Equaliser(nn.Module):
    """One sample says little about a filter. So the network weighs each link's estimate against the other links',
    whose receivers may be of one design, and against having no filter. Untrained, it assumes none."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = start_at_zero(mlp(width + 3 * TERMS, width, 3 * TERMS))

    def forward(self, links: Tensor, so_far: Tensor, missing: Tensor) -> Tensor:
        """`links` (N, R, width) is the hidden state. The others, and the result, are (N, R, TERMS)."""
        shared = (so_far + missing).mean(1, keepdim=True) - so_far
        moves = torch.stack([missing, shared, so_far], -1)
        inputs = torch.cat([links, (moves.detach().flatten(-2) * 20).asinh()], -1)
        terms = so_far + (self.gates(inputs).view_as(moves) * moves).sum(-1)
        return terms.clamp(-LARGEST_NEPERS, LARGEST_NEPERS) * terms.new_tensor(WITHOUT_DELAY)
