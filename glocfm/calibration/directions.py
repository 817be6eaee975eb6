"""The direct path alone: each link's strongest arrival, and how well a position's directions explain it.

Shapes in this package: S samples, R receivers, A antennas, M grid points and K paths.
"""

import numpy as np
import torch
from torch import Tensor

from common.geometry import SPEED_OF_LIGHT
from glocfm.dataset.channels import phasor, restart_clocks, squared_magnitude, unit
from glocfm.dataset.radio import Radio
from glocfm.dataset.scene import Scene, as_tensor, candidate_grid
from glocfm.plus.band import Band, band_of
from glocfm.plus.search import LARGEST_SIDE

GRID_M, MOST_POINTS, SCREEN_POINTS = 0.25, 4000, 2000
EARLY_TAPS = 0.4  # just before the peak, the direct path is clearer of the reflections that follow it
FEWEST_PLACES = 6  # for a file to say anything about its receivers
SAME_PLACE = 0.9  # the squared cosine between two samples' arrivals, at the receiver where they differ most


def free_channels(radio: Radio, csi: Tensor) -> Tensor:
    """(S, R, A, subcarriers) → (S, R, A, bins), as GLocFM+ takes them without clocks."""
    return band_of(radio, csi.device).project(restart_clocks(radio, csi)) / radio.gain_at_one_metre


def corner(scene: Scene, values: Tensor) -> tuple[Scene, Tensor]:
    """A part of each array, of values (S, R, A, ...), whose beams are too wide to slip between a grid's points."""
    small = tuple(array.corner(LARGEST_SIDE) for array in scene.arrays)
    if small == scene.arrays:
        return scene, values
    values = scene.antennas(values.device).arranged(values, lambda grid: grid[:LARGEST_SIDE, :LARGEST_SIDE])
    return scene.with_arrays(small), values


def strongest_arrivals(band: Band, channels: Tensor) -> Tensor:
    """`free_channels` → the antennas' values (S, R, A) at the leading edge."""
    delay_m = band.peak_delay_m(channels) - EARLY_TAPS * SPEED_OF_LIGHT / band.span_hz
    return (channels @ phasor(delay_m[..., None] * band.cycles_per_m)[..., None])[..., 0]


def places_of(arrivals: Tensor) -> np.ndarray:
    """(S,): the first sample that was taken at the same place as each. Antenna phases don't affect it."""
    by_receiver = unit(arrivals).transpose(0, 1)
    same = (squared_magnitude(by_receiver @ by_receiver.mH).amin(0) > SAME_PLACE).cpu().numpy()
    places = np.full(len(same), -1)
    for sample in range(len(same)):
        if places[sample] < 0:
            places[same[sample] & (places < 0)] = places[sample] = sample
    return places


def grid_over(bounds: np.ndarray, device: torch.device, most: int = MOST_POINTS) -> Tensor:
    size = bounds[1] - bounds[0]
    cells = np.ceil(size / max(GRID_M, (size.prod() / most) ** (1 / 3))).astype(int)
    return candidate_grid(as_tensor(bounds, device), cells.tolist())[0]


def seen_from(scene: Scene, points: Tensor) -> Tensor:
    """Points (..., M, 3) in each array's frame, (..., R, M, 3)."""
    receivers, rotations = (as_tensor(x, points.device) for x in (scene.receivers, scene.rotations))
    return (points[..., None, :, :] - receivers[:, None]) @ rotations


def beams_at(scene: Scene, points: Tensor) -> Tensor:
    """(..., R, A, M): weights of unit length that point each array at each of (..., M, 3)."""
    direction = torch.nn.functional.normalize(seen_from(scene, points), dim=-1)
    antennas = scene.antennas(points.device)
    return antennas.steering(-direction).mT / antennas.present.sum(1)[:, None, None].sqrt()


def beam_power(arrivals: Tensor, beams: Tensor) -> Tensor:
    """(S, R, A) and (R, A, M) → (S, M), the mean over receivers."""
    return squared_magnitude(arrivals.transpose(0, 1) @ beams).mean(0)


def meeting_power(scene: Scene, arrivals: Tensor) -> Tensor:
    """(S,): the most power that the arrays gather when all point at one place in the room."""
    return beam_power(
        arrivals, beams_at(scene, grid_over(scene.bounds, arrivals.device, SCREEN_POINTS))
    ).amax(1)


def geometry_jacobian(offset: Tensor, frames: Tensor, rotations: Tensor) -> Tensor:
    """∂(u_y, u_z, length)/∂(transmitter's position, receiver's position, receiver's turn): (S, R, K, 3, 9).

    `offset` (S, R, K, 3) is the transmitter in the frame of an array's mirror image, whose axes are `frames`.
    `rotations` (R, 3, 3) are the arrays' own axes. The receiver moves and turns in the room's frame.
    """
    to_array = rotations.mT[:, None].expand(*offset.shape, 3)
    by_turn = torch.linalg.cross(offset[..., None], to_array, dim=-2)
    by_offset = torch.cat([frames.mT.expand_as(to_array), -to_array, by_turn], -1)
    length = offset.norm(dim=-1)[..., None, None].clamp(min=0.1)
    direction = offset[..., None] / length
    by_length = direction.mT @ by_offset
    return torch.cat([((by_offset - direction * by_length) / length)[..., 1:, :], by_length], -2)
