"""The whole model: `prepare` once for a room, then `forward` for any number of samples."""

from functools import partial

import torch
from torch import Tensor, nn

from glocfm.config import PaperConfig
from glocfm.dataset.channels import Basis, delay_taps
from glocfm.dataset.radio import Radio
from glocfm.dataset.scene import Scene, as_tensor, candidate_grid
from glocfm.dataset.spectra import angular_basis, unit_length
from glocfm.method import Fixes
from glocfm.model.prepared import PreparedRoom
from glocfm.model.priors import Priors, Reflectors
from glocfm.model.scene_encoder import OpacityField, SceneEncoder
from glocfm.model.scorer import Scorer, tap_features


class GLocFM(nn.Module):
    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config = config
        self.scene_encoder = SceneEncoder(config.scene_width, config.scene_points)
        self.opacity = OpacityField(config.scene_width)
        self.priors = Priors(config.scene_width, config.reflection_width, config.reflections)
        self.scorer = Scorer(config) if config.learned_scoring else None
        self.log_temperature = nn.Parameter(torch.tensor(2.5))
        self.cosine_only = False

    def basis(self, radio: Radio, device: torch.device) -> Basis:
        return delay_taps(radio, device, self.config.taps)

    def prepare(self, scene: Scene) -> PreparedRoom:
        """Everything that doesn't depend on the transmitter."""
        config, device = self.config, self.log_temperature.device
        cloud, bounds, receivers, rotations = (
            as_tensor(array, device)
            for array in (scene.cloud, scene.bounds, scene.receivers, scene.rotations)
        )
        angles = angular_basis(scene.radio, device)
        with torch.autocast(device.type, enabled=False):
            candidates, spacing = candidate_grid(bounds, (config.grid, config.grid, config.grid_heights))
            features = self.scene_encoder(cloud)
            points = Reflectors(cloud[: len(features), :3], cloud[: len(features), 3:6], features)
            opacity = self.opacity(points.positions, features, bounds)
            spectra, profile = self.priors(
                candidates,
                receivers,
                rotations,
                points if config.reflections else None,
                partial(self.opacity.log_visibility, opacity, bounds),
                angles,
                config.taps,
            )
        profile = profile / profile.sum(-1, keepdim=True)
        spectra = unit_length(spectra, config.tap_exponent)
        return PreparedRoom(candidates, spacing, receivers, rotations, spectra, profile, angles)

    def forward(self, prepared: PreparedRoom, channels: Tensor) -> Fixes:
        """Locate from delay taps, (S, R, antennas, taps)."""
        with torch.autocast(channels.device.type, enabled=False):
            observed = unit_length(prepared.angles.spectrum(channels.mT), self.config.tap_exponent)
            cosine = (observed.transpose(0, 1) @ prepared.spectra.mT).permute(1, 2, 0)  # Eq. 15
        if self.cosine_only or self.scorer is None:
            return self.weighted_mean(cosine.sum(-1), prepared.candidates)
        return self.rescore(prepared, cosine, *tap_features(channels, prepared.angles))

    def rescore(self, prepared: PreparedRoom, cosine: Tensor, taps: Tensor, log_power: Tensor) -> Fixes:
        assert self.scorer is not None
        everywhere = cosine.sum(-1)
        summed, chosen = everywhere.topk(
            min(self.config.shortlist or len(prepared.candidates), len(prepared.candidates))
        )
        cosine = cosine.gather(1, chosen[..., None].expand(-1, -1, cosine.shape[-1]))
        score, offset = self.scorer(prepared, taps, log_power, cosine, chosen)
        score = summed + score / 4 if self.config.residual_score else score / 4
        centres = prepared.candidates[chosen]
        fix = self.weighted_mean(score, centres + offset)
        assert fix.probability is not None
        probability = torch.zeros_like(everywhere).scatter(1, chosen, fix.probability)
        return Fixes(fix.position, probability, cells=(centres, offset))

    def weighted_mean(self, score: Tensor, points: Tensor) -> Fixes:
        """Eq. 19."""
        probability = (self.log_temperature.exp() * score).softmax(-1)
        return Fixes((probability[..., None] * points).sum(1), probability)
