"""What each ray says about the state (x, y, z, clock offset b, heading error ψ), under each hypothesis.

Positions are relative to the transmitter, and lengths are in units of the site's scale. A ray of length L
leaves along d and arrives from u. Each constraint is one linear equation, J·Δstate = residual.
"""

from dataclasses import dataclass

import torch

from geonr_psw.dataset import links as field

CONSTRAINTS = (
    "direct range",
    "direct bearing",
    "height",
    "single bounce",
    "direct heading",
    "anchor range",
    "anchor bearing",
)


@dataclass(frozen=True)
class Geometry:
    """Rays (B, R, ...) as seen from one estimate of the state."""

    jacobian: torch.Tensor
    """(B, R, 7, 5), in the order of CONSTRAINTS."""
    residual: torch.Tensor
    """(B, R, 7). Those of the anchor constraints are 0: the network, which knows the site, supplies them."""
    image: torch.Tensor
    """L·d: the receiver, mirrored in the ray's reflectors."""
    anchor: torch.Tensor
    """p + L·u: the transmitter, mirrored likewise. It is the same wherever the ray's path is."""
    bounce: torch.Tensor
    """Where a single bounce would have been."""
    excess: torch.Tensor
    """The ray's length beyond the straight line."""


def unit_vectors(zenith: torch.Tensor, azimuth: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The direction, and the horizontal direction to its left."""
    sin, cos, across = azimuth.sin(), azimuth.cos(), zenith.sin()
    return torch.stack([across * cos, across * sin, zenith.cos()], -1), torch.stack([-sin, cos, 0 * sin], -1)


def dot(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    return (first * second).sum(-1, keepdim=True)


def examine(rays: torch.Tensor, state: torch.Tensor) -> Geometry:
    """`rays` is (B, R, 7) with scaled lengths, and `state` (B, 5)."""
    position, clock, heading = state[:, None, :3], state[:, None, 3:4], state[:, 4:]
    length = rays[..., field.LENGTH, None] - clock
    arrival_azimuth = rays[..., field.AOA_AZIMUTH] - heading
    departure, departure_left = unit_vectors(rays[..., field.AOD_ZENITH], rays[..., field.AOD_AZIMUTH])
    arrival, arrival_left = unit_vectors(rays[..., field.AOA_ZENITH], arrival_azimuth)
    image, anchor = length * departure, position + length * arrival

    # After one bounce, the anchor lies on the line through the transmitter along d + u.
    bend = (departure + arrival)[..., :2]
    bend_squared = dot(bend, bend) + 1e-6
    first_leg = (dot(anchor[..., :2], bend) / bend_squared).minimum(length).clamp(min=0)
    zero, one = torch.zeros_like(length), torch.ones_like(length)
    normal = torch.cat([-bend[..., 1:], bend[..., :1], zero], -1) * bend_squared.rsqrt()
    turn = (arrival_azimuth - rays[..., field.AOD_AZIMUTH])[..., None] % (2 * torch.pi) - torch.pi

    rows = [
        ([departure, one, zero], length - dot(departure, position)),
        ([departure_left, zero, zero], -dot(departure_left, position)),
        ([zero, zero, one, departure[..., 2:], zero], (image - position)[..., 2:]),
        (
            [normal, -dot(normal, arrival), (first_leg - length) * dot(normal, arrival_left)],
            -dot(normal, anchor),
        ),
        ([zero, zero, zero, zero, one], turn),
        ([-arrival, one, zero], zero),
        ([arrival_left, zero, -length], zero),
    ]
    jacobian = torch.cat([part for row, _ in rows for part in row], -1).unflatten(-1, (len(rows), 5))
    residual = torch.cat([residual for _, residual in rows], -1)
    return Geometry(
        jacobian, residual, image, anchor, first_leg * departure, length - position.norm(dim=-1, keepdim=True)
    )
