"""Mirror images of the receivers. A specular path is a straight line from the transmitter to one of them.

A route is a pair of panels, in the order in which the ray meets them. Panel 0 stands for no reflection, so
route 0 is the direct path.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import torch
from torch import Tensor

from glocfm.dataset.scene import Scene, as_tensor
from glocfm.plus.panels import Panels

EDGE_M = 0.1  # how well a panel's edge is known
TOUCHING_M = 0.03
PATH_FEATURES = 10


@dataclass(frozen=True)
class Candidates:
    """The K likeliest paths of each link, (N, R, K, ...), the direct one first."""

    anchors: Tensor  # (..., 3)
    frames: Tensor  # (..., 3, 3): the mirrored array's axes, as columns
    log_power: Tensor  # a rough prior, in units of the free-space power at 1 m
    features: Tensor  # (..., PATH_FEATURES)

    def __getitem__(self, points: Tensor) -> "Candidates":
        return Candidates(*(values[points] for values in vars(self).values()))

    @staticmethod
    def join(parts: list["Candidates"]) -> "Candidates":
        return Candidates(*map(torch.cat, zip(*(vars(part).values() for part in parts))))


class Images:
    def __init__(self, scene: Scene, panels: Panels, order: int, paired: int, device: torch.device) -> None:
        count = len(panels.centres)
        routes = [(0, 0)] + [(0, n) for n in range(1, count + 1)] * (order > 0)
        routes += list(permutations(range(1, min(paired, count) + 1), 2)) * (order > 1)
        first, last = np.array(routes).T

        # Each panel as a map from (x, 1) to its own coordinates, and as a mirror of (x, 1).
        to_panel = np.concatenate([panels.axes, -panels.axes @ panels.centres[..., None]], -1)
        to_panel = np.concatenate([np.zeros((1, 3, 4)), to_panel])
        half_sizes = np.concatenate([np.ones((1, 2)), panels.half_sizes])
        mirrors = np.eye(4) - 2 * (to_panel[:, 0] * [1, 1, 1, 0])[:, :, None] * to_panel[:, 0, None]
        unfold = mirrors[first] @ mirrors[last]
        anchors = np.einsum(
            "jab,rb->rja", unfold, np.pad(scene.receivers, [(0, 0), (0, 1)], constant_values=1)
        )
        # The straight line has to pass through the first panel, and then through the image of the last.
        windows = np.stack([to_panel[first], to_panel[last] @ mirrors[first]])

        self.receivers = as_tensor(scene.receivers, device)
        self.anchors = as_tensor(anchors[..., :3], device)
        self.frames = as_tensor(unfold[:, :3, :3] @ scene.rotations[:, None], device)
        self.windows = as_tensor(windows.transpose(3, 2, 0, 1), device)  # (4, 3, 2, J)
        self.anchor_coordinates = as_tensor(np.einsum("wjcb,rjb->cwrj", windows, anchors), device)[:, :, None]
        self.half_sizes = as_tensor(half_sizes[np.stack([first, last])].transpose(2, 0, 1), device)[
            :, :, None, None
        ]
        self.reflects = as_tensor(np.stack([first, last]) > 0, device, bool)[:, None, None]
        self.first_mirror = as_tensor(mirrors[first, :3], device)
        self.route_features = as_tensor(
            np.column_stack(
                [
                    first > 0,
                    last > 0,
                    np.abs(to_panel[first, 0, 2]),
                    np.abs(to_panel[last, 0, 2]),
                    np.log(half_sizes.prod(1)[last] + 0.01) / 2,
                ]
            ),
            device,
        )
        # A panel with the whole room on one side of it, such as the floor, shadows nothing.
        heights = scene.cloud[::8, :3] @ to_panel[:, 0, :3].T + to_panel[:, 0, 3]
        inner = (heights.min(0) < -0.2) & (heights.max(0) > 0.2)
        inner[0] = True
        self.obstacles = as_tensor(to_panel[inner].transpose(1, 0, 2).reshape(-1, 4), device)
        self.obstacle_sizes = as_tensor(half_sizes[inner].T, device)[..., None, None]

    def crossings(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For every route: its length (N, R, J), and for each bounce (2, N, R, J) how far along it happens,
        how far inside the panel, and the cosine of incidence."""
        length = (
            torch.cdist(points, self.anchors.flatten(0, 1))
            .view(len(points), *self.anchors.shape[:2])
            .clamp(min=0.05)
        )
        start = (torch.einsum("nb,bcwj->cwnj", points, self.windows[:3]) + self.windows[3, :, :, None])[
            :, :, :, None
        ]
        change = self.anchor_coordinates - start
        along = (-start[0] / change[0]).nan_to_num(0, 2, 2)
        inside = (self.half_sizes - (start[1:] + along * change[1:]).abs()).amin(0)
        in_order = torch.stack([along[0], along[1] - along[0]]) * length
        inside = torch.minimum(inside, torch.minimum(in_order, (1 - along) * length) + 2 * EDGE_M)
        inside = torch.where(self.reflects, inside, 1.0).clamp(-1, 1)
        return length, along.clamp(0, 1), inside, torch.where(self.reflects, change[0].abs() / length, 0.0)

    def obstruction(self, corners: Tensor) -> Tensor:
        """How far inside a panel the polyline (4, ..., 3) passes at worst. Negative when it is clear."""
        flat = torch.addmm(self.obstacles[:, 3:], self.obstacles[:, :3], corners.view(-1, 3).T)
        coordinates = flat.view(3, -1, len(corners), corners[0, ..., 0].numel())
        height = torch.nn.functional.hardshrink(coordinates[0], TOUCHING_M)
        before, after = height[:, :-1], height[:, 1:]
        hit = torch.lerp(coordinates[1:, :, :-1], coordinates[1:, :, 1:], before / (before - after))
        outside = torch.maximum(*hit.abs_().sub_(self.obstacle_sizes)).masked_fill_(before * after >= 0, 1.0)
        return -outside.amin((0, 1)).clamp(-1, 1).view(corners.shape[1:-1])

    def trace(self, points: Tensor, keep: int, shadows: bool) -> Candidates:
        """The strongest paths from each point (N, 3)."""
        length, along, inside, cosine = self.crossings(points)
        # A typical wall reflects an eighth of the power head-on, and all of it at grazing incidence.
        reflectance = 0.125 + 0.875 * (1 - cosine).pow(3)
        log_power = (reflectance * torch.sigmoid(inside / EDGE_M * 2)).prod(0).log() - 2 * length.log()
        ranking = log_power.clone()
        ranking[..., 0] = torch.inf
        routes = ranking.topk(min(keep, ranking.shape[-1])).indices
        along, inside, cosine = (
            x.gather(-1, routes.expand(2, *routes.shape)) for x in (along, inside, cosine)
        )
        receiver = torch.arange(len(self.receivers), device=points.device)[:, None]
        anchors, start = self.anchors[receiver, routes], points[:, None, None]

        blocked = torch.full_like(along[0], -1.0)
        if shadows:
            first_hit, unfolded_hit = torch.lerp(start, anchors, along[..., None])
            mirror = self.first_mirror[routes]
            last_hit = (mirror[..., :3] * unfolded_hit[..., None, :]).sum(-1) + mirror[..., 3]
            ends = torch.broadcast_tensors(start, first_hit, last_hit, self.receivers[:, None])
            blocked = self.obstruction(torch.stack(ends))
        log_power = log_power.gather(-1, routes) + (torch.sigmoid(-blocked / EDGE_M * 2) + 0.003).log()
        measured = torch.stack(
            [*cosine, (inside.amin(0) / 0.3).tanh(), (blocked / 0.3).tanh(), (blocked / EDGE_M).tanh()], -1
        )
        features = torch.cat([self.route_features[routes], measured], -1)
        return Candidates(anchors, self.frames[receiver, routes], log_power, features)


def look_from(paths: Candidates, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each path's length (N, R, K), and its unit vector in the room's frame and in the array's (N, R, K, 3)."""
    offset = points[:, None, None] - paths.anchors
    length = offset.norm(dim=-1).clamp(min=0.05)
    ray = offset / length[..., None]
    return length, ray, (ray[..., None] * paths.frames).sum(-2)
