"""The fixed part of the street dataset: roads, buildings and the transmitter. Metres, z up."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

HALF_EXTENT_M = (140.0, 125.0)
TRANSMITTER_M = (-24.0, 14.0, 10.0)
LANE_WIDTH_M = 3.5
BOULEVARD_LANES_EACH_WAY = 3
BOULEVARD_HALF_WIDTH_M = 17.0
SIDE_STREETS_X_M = (-78.0, 0.0, 66.0)
SIDE_STREET_HALF_WIDTH_M = 10.0
# ITU-R P.2040 materials that are defined at both 2.8 and 60 GHz.
FACADE_MATERIALS = ("concrete", "plasterboard", "glass", "wood")

_CORNER_SIGNS = np.array([[x, y, z] for z in (0, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))])
_QUADS = ((0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7), (4, 5, 6, 7), (3, 2, 1, 0))
_TRIANGLES = np.array([triangle for a, b, c, d in _QUADS for triangle in ((a, b, c), (a, c, d))])


@dataclass(frozen=True)
class Boxes:
    """Upright boxes: `base` (N, 3) is the middle of the underside, `size` (N, 3), `yaw` (N,) in radians."""

    base: np.ndarray
    size: np.ndarray
    yaw: np.ndarray

    def __getitem__(self, index: np.ndarray) -> "Boxes":
        return Boxes(self.base[index], self.size[index], self.yaw[index])

    def vertices(self) -> np.ndarray:
        """Corners, (N * 8, 3)."""
        x, y, z = np.moveaxis(_CORNER_SIGNS * (self.size * [0.5, 0.5, 1.0])[:, None], -1, 0)
        cos, sin = np.cos(self.yaw)[:, None], np.sin(self.yaw)[:, None]
        return (np.stack([cos * x - sin * y, sin * x + cos * y, z], -1) + self.base[:, None]).reshape(-1, 3)

    def faces(self) -> np.ndarray:
        """Outward-facing triangles as indices into `vertices`, (N * 12, 3)."""
        return (_TRIANGLES + 8 * np.arange(len(self.yaw))[:, None, None]).reshape(-1, 3)


def ground() -> Boxes:
    size = [4 * HALF_EXTENT_M[0], 4 * HALF_EXTENT_M[1], 1.0]
    return Boxes(np.array([[0.0, 0.0, -1.0]]), np.array([size]), np.zeros(1))


def buildings(seed: int) -> tuple[Boxes, np.ndarray]:
    """Buildings on plots between the streets, with each one's index into `FACADE_MATERIALS`.

    Every building is set back and turned a little, so that no two facades share a plane.
    """
    rng = np.random.default_rng(seed)
    kerbs = [x + side * SIDE_STREET_HALF_WIDTH_M for x in SIDE_STREETS_X_M for side in (-1, 1)]
    blocks = np.reshape([-HALF_EXTENT_M[0], *kerbs, HALF_EXTENT_M[0]], (-1, 2))
    rows = np.linspace(BOULEVARD_HALF_WIDTH_M, HALF_EXTENT_M[1], 4)
    bases, sizes = [], []
    for west, east in blocks:
        for side in (-1, 1):
            for near, far in pairwise(rows):
                divide = west + (east - west) * rng.uniform(0.4, 0.6)
                for left, right in ((west, divide), (divide, east)):
                    bases.append([(left + right) / 2, side * (near + far) / 2, 0.0])
                    width, depth = np.array([right - left, far - near]) - rng.uniform(2.5, 8.0, 2)
                    sizes.append([width, depth, rng.uniform(9.0, 45.0)])
    yaw = np.radians(rng.uniform(-4.0, 4.0, len(bases)))
    materials = rng.choice(len(FACADE_MATERIALS), len(bases), p=[0.4, 0.25, 0.25, 0.1])
    return Boxes(np.array(bases), np.array(sizes), yaw), materials


def parts(boxes: Boxes, materials: np.ndarray) -> list[tuple[str, str, Boxes]]:
    """The name, material and shape of the ground, and of the buildings of each material."""
    facades = [(name, name, boxes[materials == n]) for n, name in enumerate(FACADE_MATERIALS)]
    return [("ground", "concrete", ground()), *facades]
