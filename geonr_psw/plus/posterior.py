"""Where each link may be, as weighted places, and the filter that carries that along a drive.

    w(x_t) ∝ w_alone(x_t) · (restart + Σ w(x_{t−1}) · N(x_t − x_{t−1} − v·Δt))

Each place keeps a Gaussian over the velocity v with which it was reached. Shapes are for N links of C places.
"""

from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from common.tracking import Motion

MEDIAN_STEPS, MEDIAN_SOFTNESS_M = 8, 0.3
RESTART_DENSITY = 1e-6  # per m³, against the motion's: a wrong track then gives way to a clear fix
MOVING_M_S = 2.0
BY_LINK = ("places", "weight", "variance", "fit", "rivals")
VARIANCES = 2.3  # a Gaussian's squared 90% radius in the plane, over its mean squared error
LEVEL = np.array([1, 1, 0.1])  # a place's height is known far better than where it is on the ground


def nine_tenths(distance: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(N, C), (N, C) → (N,)."""
    # NumPy's weighted quantile loops over the rows.
    order = distance.argsort(1)
    beyond = np.take_along_axis(weight, order, 1).cumsum(1) >= 0.9
    return np.take_along_axis(distance, order, 1)[np.arange(len(order)), beyond.argmax(1)]


@dataclass(frozen=True)
class Posterior:
    places: np.ndarray  # (N, C, 3), in metres from the transmitter
    weight: np.ndarray  # (N, C), summing to 1 for each link
    variance: np.ndarray  # (N, C): of the truth about each place, along one level axis
    fit: np.ndarray  # (N,): the evidence a ray, which is low if no place explains the link
    rivals: np.ndarray  # (N,): how far away other likely places are, which are not among these
    free: bool = False  # whether the links' clocks and headings were taken to be anything
    grain: float = 1.0  # the map's

    def __getitem__(self, rows: np.ndarray) -> "Posterior":
        return replace(self, **{name: getattr(self, name)[rows] for name in BY_LINK})

    def put(self, rows: np.ndarray, other: "Posterior") -> None:
        for name in BY_LINK:
            getattr(self, name)[rows] = getattr(other, name)

    def shortfall(self, low_fit: float) -> np.ndarray:
        """(N,): from 0 at this fit or above, to 1 at none."""
        return (1 - self.fit / low_fit).clip(0, 1)

    def median(self) -> np.ndarray:
        """(N, 3): the point with the least expected error, by Weiszfeld's iteration."""
        pull = self.weight
        for _ in range(MEDIAN_STEPS):
            point = (pull[:, None] @ self.places)[:, 0] / pull.sum(1, keepdims=True)
            pull = self.weight / np.sqrt(
                self.squared_distances(point) + (self.grain * MEDIAN_SOFTNESS_M) ** 2
            )
        return point

    def squared_distances(self, point: np.ndarray) -> np.ndarray:
        apart = self.places - point[:, None]
        return np.einsum("nci,nci->nc", apart, apart)

    def spread(self, point: np.ndarray) -> np.ndarray:
        """(N,): the distance from these points (N, 3) that holds nine tenths of the weight."""
        distance = np.sqrt(self.squared_distances(point) + VARIANCES * LEVEL.sum() * self.variance)
        return np.maximum(nine_tenths(distance, self.weight), self.rivals)

    def blended(self, other: "Posterior", share: np.ndarray) -> "Posterior":
        """Give `other` this share (N,) of the weight, and keep the heaviest C places of the two."""
        weight = np.hstack([self.weight * (1 - share[:, None]), other.weight * share[:, None]])
        kept = np.arange(len(weight))[:, None], np.argsort(-weight)[:, : self.weight.shape[1]]
        return replace(
            self,
            places=np.hstack([self.places, other.places])[kept],
            weight=weight[kept] / weight[kept].sum(1, keepdims=True),
            variance=np.hstack([self.variance, other.variance])[kept],
            fit=self.fit + share * (other.fit - self.fit),
            rivals=np.where(share > 0.5, other.rivals, self.rivals),
        )

    def tracked(self, drives: list[np.ndarray], time_s: np.ndarray, motion: Motion) -> "Posterior":
        """Causal. The motion's axes are ahead, to the left and up. Links at the same time are not one vehicle's."""
        weight, first_variance = self.weight.copy(), np.square(motion.first_speed_m_s)
        for rows in tqdm(drives, "tracking", leave=False, delay=5):
            for before, now in zip(np.roll(rows, 1), rows):
                seconds = time_s[now] - time_s[before]
                if not 0 < seconds <= motion.longest_gap_s:
                    velocity, axes = np.zeros_like(self.places[now]), np.eye(3)
                    velocity_variance = velocity + first_variance
                    acceleration = np.full(3, motion.acceleration_m_s2[0]) * LEVEL  # until it has a direction
                    continue
                east, north, _ = weight[before] @ velocity
                if (speed := np.hypot(east, north)) > MOVING_M_S:
                    axes = np.array([[east, -north, 0], [north, east, 0], [0, 0, speed]]) / speed
                    acceleration = np.array(motion.acceleration_m_s2)
                # Axes are (3, from, to).
                expected = (self.places[before] + velocity * seconds) @ axes
                surprise = (self.places[now] @ axes).T[:, None] - expected.T[..., None]
                old, pushed = velocity_variance.T[..., None], (acceleration[:, None, None] * seconds) ** 2
                blur = LEVEL[:, None, None] * (self.variance[before, :, None] + self.variance[now])
                variance = (old + pushed / 4) * seconds**2 + blur
                density = np.exp(-(surprise**2 / variance).sum(0).clip(max=200) / 2)
                came = weight[before, :, None] * density / np.sqrt((2 * np.pi) ** 3 * variance.prod(0))
                total = came.sum(0) + RESTART_DENSITY
                weight[now] *= total / (weight[now] @ total)

                gain, share = (old + pushed / 2) * seconds / variance, came / total
                each = (velocity @ axes).T[..., None] + gain * surprise
                mean = (share * each).sum(1).T
                square = (share * (old + pushed - gain**2 * variance + each**2)).sum(1).T
                velocity_variance = square - mean**2 + RESTART_DENSITY / total[:, None] * first_variance
                velocity = mean @ axes.T
        return replace(self, weight=weight)
