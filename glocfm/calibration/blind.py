"""A first calibration from directions alone, which needs no guess at the antennas' phases.

An arrival is the antennas' gains times a steering vector. Alternating between the directions and the gains finds
the gains up to a phase ramp across the array, which shifts every direction alike. The ramps then follow from
the demand that all the receivers' directions meet. A direction is a `slope` here: cycles per antenna, along y and z.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from glocfm.calibration import bundle
from glocfm.calibration.directions import corner, geometry_jacobian, grid_over, meeting_power, seen_from
from glocfm.dataset.channels import phasor, squared_magnitude, unit
from glocfm.dataset.impairments import TAPE_DEG, TAPE_M
from glocfm.dataset.scene import Scene, as_tensor

SLOPES = 64  # along each axis, in the beam search
SEEDS, ALTERNATIONS = 12, 4
CLARITY_POWER = 4  # a link's weight is this power of the share of its arrival that one plane wave explains
SLOPE_ERROR = 0.05  # in beamwidths
USABLE_AS_GIVEN = 0.7  # of the power that the best gains would gather
GUESSES, KEPT_GUESSES, WITNESSES, HARMONICS = 400, 4, 24, 3
STEPS, RESTART_EVERY = 18, 6
POSE = 6  # parameters, before the two of the ramp


def wrapped(slope: Tensor) -> Tensor:
    return slope - slope.round()


class Bearings:
    """The slopes (S, R, 2) that a capture shows once `gains` (R, A) are divided out, and their weights (S, R)."""

    def __init__(self, scene: Scene, arrivals: Tensor) -> None:
        device, antennas = arrivals.device, scene.antennas(arrivals.device)
        self.scene, self.arrivals, self.grid = scene, unit(arrivals), grid_over(scene.bounds, device)
        self.spacing = as_tensor([[array.spacing_wavelengths] for array in scene.arrays], device)  # (R, 1)
        self.elements = antennas.positions.mT / self.spacing[..., None]  # (R, 2, A)
        sides = as_tensor([[array.cols, array.rows] for array in scene.arrays], device)
        self.sharpness = (sides**2 - 1).sqrt() / SLOPE_ERROR  # (R, 2)
        self.slopes = torch.cartesian_prod(*[torch.arange(SLOPES, device=device) / SLOPES - 0.5] * 2)
        self.beams = phasor(-self.slopes @ self.elements).mT / sides.prod(1)[:, None, None].sqrt()

        # A seed is one sample's phases, which are the gains themselves if it was a plane wave.
        seeds = self.arrivals[:: max(1, len(arrivals) // SEEDS)].sgn()
        few = self.arrivals[:: max(1, len(arrivals) // WITNESSES)]
        best = torch.stack([self.look(few, seed)[1].mean(0) for seed in seeds]).argmax(0)
        self.gains = seeds[best, torch.arange(len(best))]
        self.slope, self.share = self.look(self.arrivals, self.gains)
        for _ in range(ALTERNATIONS):
            levelled = (self.arrivals * self.ramp(-self.slope)).permute(1, 2, 0)  # (R, A, S)
            scatter = (levelled * self.share.T[:, None] ** CLARITY_POWER) @ levelled.mH
            self.gains = torch.linalg.eigh(scatter).eigenvectors[..., -1].sgn()
            self.slope, self.share = self.look(self.arrivals, self.gains)
        self.weight = (self.share / self.share.max()) ** CLARITY_POWER

    def ramp(self, slope: Tensor) -> Tensor:
        """(..., R, 2) → (..., R, A)."""
        return phasor((slope[..., None] * self.elements).sum(-2))

    def look(self, arrivals: Tensor, gains: Tensor) -> tuple[Tensor, Tensor]:
        share, best = squared_magnitude((arrivals * gains.conj()).transpose(0, 1) @ self.beams).max(-1)
        return self.slopes[best.T], share.T

    def usable_as_given(self) -> bool:
        small, arrivals = corner(self.scene, self.arrivals)
        given = meeting_power(small, unit(arrivals))
        return bool(given.mean() > USABLE_AS_GIVEN * self.share.mean())

    def expected(self, scene: Scene, points: Tensor) -> Tensor:
        """(M, 3) → (M, R, 2)."""
        direction = F.normalize(seen_from(scene, points), dim=-1).transpose(0, 1)
        return direction[..., 1:] * self.spacing

    def agreement(self, scene: Scene, rows: Tensor | slice, ramps: Tensor) -> Tensor:
        """(..., rows, M) for ramps (..., R, 2): a Fejér kernel of the slopes' misses, as one matrix product."""
        orders = torch.arange(1, HARMONICS + 1, device=ramps.device)
        taper = (self.sharpness > 0)[..., None] * (1 - orders / (HARMONICS + 1))
        seen = phasor((self.slope[rows] - ramps[..., None, :, :])[..., None] * orders)
        seen = seen * taper * self.weight[rows, :, None, None]
        grid = phasor(self.expected(scene, self.grid)[..., None] * orders)
        return torch.view_as_real(seen).flatten(-4) @ torch.view_as_real(grid).flatten(-4).T

    def guess_ramps(self, labels: Tensor) -> list[Tensor]:
        """Putting one clear sample anywhere fixes every ramp. Keep the places where the other samples agree best."""
        clearest = self.weight.log().sum(1).argsort(descending=True)
        witnesses = clearest[: len(clearest) * 3 // 4][:: max(1, len(clearest) // WITNESSES)]
        places = self.expected(self.scene, grid_over(self.scene.bounds, labels.device, GUESSES))
        guesses = []
        for sample in witnesses[:KEPT_GUESSES]:
            ramps = self.slope[sample] - places
            scores = [
                self.agreement(self.scene, witnesses, part).amax(-1).sum(-1) for part in ramps.split(16)
            ]
            guesses.append(ramps[torch.cat(scores).argmax()])
        known = labels.isfinite().all(1)
        if known.any():
            ramps = self.slope[known] - self.expected(self.scene, labels[known])
            guesses.append((phasor(ramps) * self.weight[known, :, None]).sum(0).angle() / (2 * torch.pi))
        return guesses

    def adjust(self, ramps: Tensor, labels: Tensor) -> tuple[float, Tensor]:
        """The cost that is left, and each receiver's move, turn and ramp (R, 8)."""
        device = ramps.device
        spread = torch.cat([torch.full((3,), TAPE_M), torch.tensor(TAPE_DEG).deg2rad(), torch.ones(2)]).to(
            device
        )
        prior = spread.repeat(len(ramps)).double().square().diag()
        change, bounds = (
            torch.zeros(len(ramps), len(spread), device=device),
            as_tensor(self.scene.bounds, device),
        )
        for number in range(STEPS):
            scene = self.scene.with_poses_changed(*np.hsplit(change[:, :POSE].cpu().double().numpy(), 2))
            ramp, rotations = ramps + change[:, POSE:], as_tensor(scene.rotations, device)
            if number % RESTART_EVERY == 0:
                points = self.grid[self.agreement(scene, slice(None), ramp).argmax(1)]
                points = labels.where(labels.isfinite(), points)
            miss = wrapped(self.slope - ramp - self.expected(scene, points)) * self.sharpness
            offset = seen_from(scene, points).transpose(0, 1)[:, :, None]
            by_geometry = geometry_jacobian(offset, rotations[:, None], rotations)[:, :, 0, :2]
            by_ramp = torch.eye(2, device=device).expand(*miss.shape, 2)
            jacobian = torch.cat([by_geometry * self.spacing[..., None], by_ramp], -1)
            jacobian = (jacobian * self.sharpness[..., None]).double()
            links = bundle.Linearised(jacobian.mT @ jacobian, (jacobian * miss[..., None]).sum(-2))
            outlying = miss.square().sum(-1) / bundle.CAUCHY
            held = partial(bundle.posterior, so_far=change.flatten().double(), prior=prior)
            step = bundle.solve(links, self.weight / (1 + outlying), (labels - points).double(), held)
            points, change = (points + step.points.float()).clamp(*bounds), change + step.receivers.float()
        astray = (labels - points).square().nansum(1) / bundle.LABEL_M**2 / bundle.CAUCHY
        cost = bundle.CAUCHY * ((self.weight * outlying.log1p()).sum() + astray.log1p().sum())
        cost += (change / spread)[:, :POSE].square().sum()
        return float(cost), change + F.pad(ramps, (POSE, 0))

    def calibrate(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Each receiver's move and turn (R, 6), and its antennas' phases (R, A)."""
        _, change = min(
            (self.adjust(ramps, labels) for ramps in self.guess_ramps(labels)), key=lambda x: x[0]
        )
        return change[:, :POSE], (self.gains * self.ramp(change[:, POSE:])).angle()
