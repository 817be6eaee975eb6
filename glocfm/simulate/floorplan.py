"""Procedural rooms: walls, doors, windows and furniture, with places for the radios."""

import numpy as np

from glocfm.dataset.boxes import Box, rectangle
from glocfm.dataset.mesh import Mesh, farthest_first
from glocfm.dataset.storage import Layout
from glocfm.simulate.furniture import BOARD, FURNITURE, draw_material
from glocfm.simulate.protocol import Overhead, Protocol

UP = np.array([0.0, 0.0, 1.0])
WALL_MATERIALS = ("concrete", "brick", "plasterboard")
TRANSMITTER_HEIGHTS = (0.3, 2.2)
TRANSMITTER_CLEARANCE = 0.05


def draw_layout(protocol: Protocol, index: int) -> Layout:
    """Room number `index`. Every third one is L-shaped or partitioned."""
    rng = np.random.default_rng([protocol.seed, index])
    shape = "box" if index % 3 else ("L", "partitioned")[index // 3 % 2]
    while True:
        plan = FloorPlan(protocol, shape, rng)
        receivers, angles = (
            plan.hang_receivers() if isinstance(protocol, Overhead) else plan.place_receivers()
        )
        if plan.furnish(keep_clear=receivers):
            return Layout(plan.mesh(), plan.place_transmitters(), receivers, angles, plan.carrier_hz)


class FloorPlan:
    def __init__(self, protocol: Protocol, shape: str, rng: np.random.Generator) -> None:
        self.protocol, self.rng = protocol, rng
        self.size = rng.uniform(protocol.smallest, protocol.largest)
        self.carrier_hz = float(rng.choice(protocol.carriers_hz))
        self.solids: list[Box] = []
        self.surfaces: list[tuple[np.ndarray, np.ndarray, int]] = []
        length, width, height = self.size
        outline = [(0, 0), (length, 0), (length, width), (0, width)]
        slabs = [(0, length, width)]
        if shape == "L":
            x, y = self.size[:2] * rng.uniform(0.5, 0.7, 2)
            outline[2:3] = [(length, y), (x, y), (x, width)]
            slabs = [(0, x, width), (x, length, y)]
            self.solids.append(Box(np.array([x, y, 0]), self.size, np.zeros(3)))
        self.corners = np.array([(x, y, 0.0) for x, y in outline])
        self.edges = np.roll(self.corners, -1, 0) - self.corners

        floor = self.material("concrete", "wood", "marble")
        ceiling = self.material("concrete", "plasterboard", "ceiling board")
        for start, end, depth in slabs:
            corner, along, across = np.array([[start, 0, 0], [end - start, 0, 0], [0, depth, 0]])
            self.surfaces.append((rectangle(corner, along, across), floor, 0))
            self.surfaces.append((rectangle(corner + height * UP, across, along), ceiling, 0))
        roomy = rng.permutation(np.flatnonzero(np.linalg.norm(self.edges, axis=1) > 1.6))
        openings = dict(zip(roomy, ["door", "window", *rng.choice(["door", "window", ""], 2)]))
        for wall in range(len(outline)):
            self.add_wall(self.corners[wall], self.edges[wall], openings.get(wall, ""))
        if shape == "partitioned":
            far = np.array([0.1, width * rng.uniform(0.35, 0.6), height])
            partition = Box(np.zeros(3), far, np.array([length * rng.uniform(0.35, 0.65), 0, 0]))
            self.solids.append(partition)
            self.surfaces.append((partition.triangles(), self.material(*WALL_MATERIALS), 0))

    def material(self, *names: str) -> np.ndarray:
        return draw_material(self.rng, names, self.carrier_hz)

    def add_wall(self, corner: np.ndarray, edge: np.ndarray, opening: str) -> None:
        length, height = float(np.linalg.norm(edge)), self.size[2]
        wall = self.material(*WALL_MATERIALS)
        panels = [(0.0, length, 0.0, height, wall)]
        if opening:
            door = opening == "door"
            span = 0.9 if door else self.rng.uniform(0.8, min(2.4, length - 0.5))
            sill, top = (0.0, 2.05) if door else (self.rng.uniform(0.7, 1.1), self.rng.uniform(1.9, 2.3))
            left = self.rng.uniform(0.2, length - span - 0.2)
            right = left + span
            panels = [
                (0.0, left, 0.0, height, wall),
                (right, length, 0.0, height, wall),
                (left, right, 0.0, sill, wall),
                (left, right, top, height, wall),
                (left, right, sill, top, self.material(*BOARD, "metal") if door else self.material("glass")),
            ]
        along = edge / length
        for start, end, low, high, material in panels:
            if high > low:
                face = rectangle(corner + start * along + low * UP, (high - low) * UP, (end - start) * along)
                self.surfaces.append((face, material, 0))

    def is_free(self, points: np.ndarray, margin: float) -> np.ndarray:
        free = ((points[:, :2] > margin) & (points[:, :2] < self.size[:2] - margin)).all(1)
        for solid in self.solids:
            free &= ~solid.contains(points, margin)
        return np.asarray(free)

    def on_perimeter(self, fraction: float) -> tuple[np.ndarray, np.ndarray]:
        """The point that far round the walls, and the inward normal there."""
        lengths = np.linalg.norm(self.edges, axis=1)
        past_end = fraction % 1 * lengths.sum() - lengths.cumsum()
        wall = int((past_end < 0).argmax())
        along = self.edges[wall] / lengths[wall]
        return self.corners[wall] + (lengths[wall] + past_end[wall]) * along, np.cross(UP, along)

    def place_receivers(self) -> tuple[np.ndarray, np.ndarray]:
        """Spread round the walls, 15–50 cm from them, facing the middle of the floor within 20°."""
        rng, count = self.rng, self.protocol.receivers
        floor = rng.uniform(0, self.size, (500, 3))
        middle = floor[self.is_free(floor, 0)].mean(0)
        positions: list[np.ndarray] = []
        angles = []
        start = rng.uniform()
        while len(positions) < count:
            point, inward = self.on_perimeter(start + (len(positions) + rng.uniform(-0.3, 0.3)) / count)
            point = point + rng.uniform(0.15, 0.5) * inward + rng.uniform(1.2, 2.35) * UP
            if self.is_free(point[None], 0.14)[0]:
                heading = np.arctan2(middle[1] - point[1], middle[0] - point[0])
                positions.append(point)
                angles.append(np.radians(rng.uniform([-20, 0, -5], [20, 20, 5])) + np.array([heading, 0, 0]))
        return np.array(positions), np.array(angles)

    def hang_receivers(self) -> tuple[np.ndarray, np.ndarray]:
        """Spread over the ceiling, 3–30 cm below it, with any heading and within 10° of straight down."""
        rng, count = self.rng, self.protocol.receivers
        points = rng.uniform([0, 0, self.size[2] - 0.3], self.size - [0, 0, 0.03], (500, 3))
        points = points[self.is_free(points, 0.4)][: 3 * count]
        angles = np.radians(rng.uniform([-180, 80, -180], [180, 100, 180], (count, 3)))
        return farthest_first(points)[:count], angles

    def furnish(self, keep_clear: np.ndarray) -> bool:
        """Add 6–15 pieces that touch nothing else. False if they don't fit."""
        rng, kinds = self.rng, list(FURNITURE.values())
        wanted, placed = rng.integers(6, 16), 0
        lattice = np.stack(np.meshgrid(*[np.linspace(0, 1, 15)] * 2, [0.1]), -1).reshape(-1, 3)
        for _ in range(400):
            kind = kinds[rng.integers(len(kinds))]
            size = rng.uniform(kind.smallest, kind.largest)
            if rng.uniform() < kind.against_wall:
                point, inward = self.on_perimeter(rng.uniform())
                origin, yaw = point + 0.04 * inward, np.arctan2(inward[1], inward[0])
            else:
                origin, yaw = rng.uniform(0, self.size * [1, 1, 0]), rng.uniform(-np.pi, np.pi)
            x, y, z = (lattice * size).T
            cos, sin = np.cos(yaw), np.sin(yaw)
            footprint = np.stack([cos * x - sin * y, sin * x + cos * y, z], 1) + origin
            hull = Box(np.zeros(3), size, origin, yaw)
            if hull.contains(keep_clear, 0.35).any() or not self.is_free(footprint, 0.03).all():
                continue
            placed += 1
            material = self.material(*kind.materials)
            for part in np.array(kind.parts):
                box = Box(part[:3] * size, part[3:] * size, origin, yaw)
                self.solids.append(box)
                self.surfaces.append((box.triangles(), material, placed))
            keep_clear = np.concatenate([keep_clear, footprint.mean(0, keepdims=True)])
            if placed == wanted:
                return True
        return False

    def place_transmitters(self) -> np.ndarray:
        count, (low, high) = self.protocol.transmitters, TRANSMITTER_HEIGHTS
        points = self.rng.uniform([0, 0, low], [*self.size[:2], high], (10 * count + 100, 3))
        return points[self.is_free(points, TRANSMITTER_CLEARANCE)][:count]

    def mesh(self) -> Mesh:
        triangles, materials, pieces = zip(*self.surfaces)
        counts = [len(surface) for surface in triangles]
        return Mesh(np.concatenate(triangles), np.repeat(materials, counts, 0), np.repeat(pieces, counts))
