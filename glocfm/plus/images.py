"""Mirror images of the receivers. A specular path is a straight line from the transmitter to one of them.

A route is a pair of panels, in the order in which the ray meets them. Panel 0 stands for no reflection, so
route 0 is the direct path. There are J routes and P panels. A leading axis of 2 is a route's two bounces, and one
of 3 is a panel's own coordinates: the height above it, then along its two edges.
"""

from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from glocfm.dataset.scene import Scene, as_tensor
from glocfm.plus.panels import Panels

EDGE_M = 0.1  # how well a panel's edge is known
TOUCHING_M = 0.03  # a point this near a panel is on it, and not behind it
INNER_M = 0.2  # a panel casts shadows if the room goes on this far on both its sides, unlike the floor
SHORTEST_PATH_M = 0.05
HEAD_ON_REFLECTANCE = 0.125  # of a typical wall, in power. It rises to 1 at grazing incidence.
SHADOW_LEAK = 0.003  # the share of the power that gets past an obstacle
PATH_FEATURES = 10


@dataclass(frozen=True)
class ImagePaths:
    """The K likeliest paths of each link, (N, R, K, ...), the direct one first."""

    anchors: Tensor  # (..., 3): the mirrored receiver
    frames: Tensor  # (..., 3, 3): the mirrored array's axes, as columns
    log_power: Tensor  # a rough prior, in units of the free-space power at 1 m
    features: Tensor  # (..., PATH_FEATURES)

    def __getitem__(self, index: Any) -> "ImagePaths":
        return ImagePaths(*(values[index] for values in vars(self).values()))

    @staticmethod
    def join(parts: list["ImagePaths"]) -> "ImagePaths":
        return ImagePaths(*map(torch.cat, zip(*(vars(part).values() for part in parts))))


class Images:
    def __init__(self, scene: Scene, panels: Panels, order: int, paired: int, device: torch.device) -> None:
        count = len(panels.centres)
        singles = [(0, panel) for panel in range(1, count + 1)] if order > 0 else []
        doubles = permutations(range(1, min(paired, count) + 1), 2) if order > 1 else []
        routes = np.array([(0, 0), *singles, *doubles]).T  # (2, J)
        first, last = routes

        # Each panel as a map from (x, y, z, 1) to its own coordinates, and as a Householder mirror.
        to_panel = np.concatenate([panels.axes, -panels.axes @ panels.centres[..., None]], -1)
        to_panel = np.concatenate([np.zeros((1, 3, 4)), to_panel])  # (1 + P, 3, 4)
        planes, half_sizes = to_panel[:, 0], np.concatenate([np.ones((1, 2)), panels.half_sizes])
        mirrors = np.eye(4) - 2 * (planes * [1, 1, 1, 0])[:, :, None] * planes[:, None]  # (1 + P, 4, 4)
        unfold = mirrors[first] @ mirrors[last]  # (J, 4, 4)
        receivers = np.pad(scene.receivers, [(0, 0), (0, 1)], constant_values=1)
        anchors = np.einsum("jab,rb->rja", unfold, receivers)
        # The straight line has to pass through two windows: the first panel, and the image of the last.
        to_windows = np.stack([to_panel[first], to_panel[last] @ mirrors[first]])  # (2, J, 3, 4)
        in_windows = np.einsum("wjcb,rjb->cwrj", to_windows, anchors)
        tilts, log_size = np.abs(planes[routes, 2]), np.log(half_sizes.prod(1)[last] + 0.01) / 2
        heights = scene.cloud[::8, :3] @ planes[:, :3].T + planes[:, 3]
        inner = (heights.min(0) < -INNER_M) & (heights.max(0) > INNER_M)
        inner[0] = True  # it blocks nothing, and leaves at least one obstacle, of O

        tensor = partial(as_tensor, device=device)
        self.receivers, self.anchors = tensor(scene.receivers), tensor(anchors[..., :3])  # (R, 3), (R, J, 3)
        self.frames = tensor(unfold[:, :3, :3] @ scene.rotations[:, None])  # (R, J, 3, 3)
        self.to_windows = tensor(to_windows.transpose(3, 2, 0, 1))  # (4, 3, 2, J)
        self.anchors_in_windows = tensor(in_windows)[:, :, None]  # (3, 2, 1, R, J)
        self.half_sizes = tensor(half_sizes.T[:, routes])[:, :, None, None]  # (edge, 2, 1, 1, J)
        self.reflects = tensor(routes > 0, kind=bool)[:, None, None]  # (2, 1, 1, J)
        self.first_mirror = tensor(mirrors[first, :3])  # (J, 3, 4)
        self.route_features = tensor(np.column_stack([*(routes > 0), *tilts, log_size]))  # (J, 5)
        self.to_obstacles = tensor(to_panel[inner].transpose(1, 0, 2).reshape(-1, 4))  # (3 × O, 4)
        self.obstacle_sizes = tensor(half_sizes[inner].T)[..., None, None]  # (edge, O, 1, 1)

    def crossings(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For every route from `points` (N, 3): its length (N, R, J), and for each bounce (2, N, R, J) the share
        of the length before it, how far inside the panel it is (within ±1 m), and the cosine of incidence."""
        length = torch.cdist(points, self.anchors.flatten(0, 1)).unflatten(1, self.anchors.shape[:2])
        length = length.clamp(min=SHORTEST_PATH_M)
        start = torch.einsum("nb,bcwj->cwnj", points, self.to_windows[:3]) + self.to_windows[3, :, :, None]
        start = start[:, :, :, None]  # (3, 2, N, 1, J)
        change = self.anchors_in_windows - start  # (3, 2, N, R, J)
        along = (-start[0] / change[0]).nan_to_num(0, 2, 2)  # a parallel line meets its panel past the end
        inside = (self.half_sizes - (start[1:] + along * change[1:]).abs()).amin(0)
        # The bounces must also come in order, and before the receiver.
        leg_before = torch.stack([along[0], along[1] - along[0]]) * length
        inside = torch.minimum(inside, torch.minimum(leg_before, (1 - along) * length) + 2 * EDGE_M)
        inside = torch.where(self.reflects, inside, 1.0).clamp(-1, 1)
        return length, along.clamp(0, 1), inside, torch.where(self.reflects, change[0].abs() / length, 0.0)

    def obstruction(self, corners: Tensor) -> Tensor:
        """How far inside a panel each polyline (4, N, R, K, 3) passes at worst, within ±1 m. Negative if clear."""
        flat = torch.addmm(self.to_obstacles[:, 3:], self.to_obstacles[:, :3], corners.view(-1, 3).T)
        coordinates = flat.view(3, -1, len(corners), corners[0, ..., 0].numel())  # (3, O, corner, N × R × K)
        height = torch.nn.functional.hardshrink(coordinates[0], TOUCHING_M)
        before, after = height[:, :-1], height[:, 1:]  # at the ends of each leg
        hit = torch.lerp(coordinates[1:, :, :-1], coordinates[1:, :, 1:], before / (before - after))
        outside = torch.maximum(*hit.abs_().sub_(self.obstacle_sizes)).masked_fill_(before * after >= 0, 1.0)
        return -outside.amin((0, 1)).clamp(-1, 1).view(corners.shape[1:-1])

    def trace(self, points: Tensor, keep: int, shadows: bool) -> ImagePaths:
        """The `keep` strongest paths from each point (N, 3) to each receiver."""
        length, along, inside, cosine = self.crossings(points)
        reflectance = HEAD_ON_REFLECTANCE + (1 - HEAD_ON_REFLECTANCE) * (1 - cosine).pow(3)
        log_power = (reflectance * torch.sigmoid(inside / EDGE_M * 2)).prod(0).log() - 2 * length.log()
        ranking = log_power.clone()
        ranking[..., 0] = torch.inf  # the direct path always comes first
        routes = ranking.topk(min(keep, ranking.shape[-1])).indices  # (N, R, K)
        along, inside, cosine = (x.gather(-1, routes.expand(2, -1, -1, -1)) for x in (along, inside, cosine))
        receiver = torch.arange(len(self.receivers), device=points.device)[:, None]
        anchors, start = self.anchors[receiver, routes], points[:, None, None]

        blocked = torch.full_like(along[0], -1.0)
        if shadows:
            first_hit, unfolded_hit = torch.lerp(start, anchors, along[..., None])
            mirror = self.first_mirror[routes]
            last_hit = (mirror[..., :3] * unfolded_hit[..., None, :]).sum(-1) + mirror[..., 3]
            ends = torch.broadcast_tensors(start, first_hit, last_hit, self.receivers[:, None])
            blocked = self.obstruction(torch.stack(ends))
        log_power = log_power.gather(-1, routes) + (torch.sigmoid(-blocked / EDGE_M * 2) + SHADOW_LEAK).log()
        margins = [(inside.amin(0) / 0.3).tanh(), (blocked / 0.3).tanh(), (blocked / EDGE_M).tanh()]
        features = torch.cat([self.route_features[routes], torch.stack([*cosine, *margins], -1)], -1)
        return ImagePaths(anchors, self.frames[receiver, routes], log_power, features)


def look_from(paths: ImagePaths, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each path's length (N, R, K), and its unit vector in the room's frame and in the array's (N, R, K, 3)."""
    offset = points[:, None, None] - paths.anchors
    length = offset.norm(dim=-1).clamp(min=SHORTEST_PATH_M)
    ray = offset / length[..., None]
    return length, ray, (ray[..., None] * paths.frames).sum(-2)
