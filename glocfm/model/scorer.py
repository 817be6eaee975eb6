"""The learned scoring function (Eq. 16–18)."""

import torch
from torch import Tensor, nn

from glocfm.config import PaperConfig
from glocfm.dataset.channels import squared_magnitude
from glocfm.dataset.spectra import AngularBasis
from glocfm.layers import SelfAttention, mlp, start_at_zero
from glocfm.model.prepared import PreparedRoom
from glocfm.model.sampled_gradient import with_sampled_gradient

TAP_FEATURES = 49 + 10
CPU_CHUNK = 3456  # candidates, over all samples, whose tokens stay in a processor's cache


def tap_features(channels: Tensor, angles: AngularBasis) -> tuple[Tensor, Tensor]:
    """The RF encoder's input (S, R, taps, 59) and the log of the received power (S, R), for any array.

    A tap is its share of power in 7×7 beams, its share of the link's power, and its correlation with the
    next column, row and tap, whose phases hold the direction and the delay. None depends on the carrier phase.
    """
    taps = channels.mT
    power = squared_magnitude(taps).mean(-1, keepdim=True) + 1e-20
    total = power.sum(-2, keepdim=True)
    beams = squared_magnitude(taps @ angles.encoder_beams) / power
    grid = (taps / power.sqrt()).unflatten(-1, (angles.radio.cols, angles.radio.rows))
    neighbours = [grid[..., 1:, :] * grid[..., :-1, :].conj(), grid[..., 1:] * grid[..., :-1].conj()]
    across, up = (pairs.sum((-1, -2)) / max(1, pairs[0, 0, 0].numel()) for pairs in neighbours)
    correlation = torch.stack([across, up, (grid * grid.roll(-1, -3).conj()).mean((-1, -2))], -1)
    share = power / total
    phases = [2 * torch.view_as_real(correlation).flatten(-2), 2 * correlation[..., :2].angle()]
    features = [6 * beams, share.log() / 3 + 1.5, 3 * share.sqrt(), *phases]
    return torch.cat(features, -1), total.log()[..., 0, 0]


class Scorer(nn.Module):
    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        width, self.config = config.width, config
        self.embed_tap = mlp(TAP_FEATURES, width, width)
        self.tap_code = nn.Parameter(0.3 * torch.randn(config.taps, width))
        self.rf_encoder = nn.Sequential(*(SelfAttention(width) for _ in range(config.rf_layers)))
        if not config.profile_pooling:
            candidates = config.grid**2 * config.grid_heights
            self.pooling = nn.Parameter(torch.full((candidates, config.taps), 1 / config.taps))
        self.confidence = mlp(2, 32, 32)
        self.embed_path = mlp(32, 32, width)
        self.embed_position = mlp(10 if config.relative_position else 3, width, width)
        self.embed_orientation = mlp(9, width, width)
        self.fuse = nn.Sequential(*(SelfAttention(width) for _ in range(config.fusion_layers)))
        self.score_head = start_at_zero(mlp(width, width, 1))
        self.offset_head = start_at_zero(mlp(width, width, 3))

    def forward(
        self, prepared: PreparedRoom, taps: Tensor, log_power: Tensor, cosine: Tensor, chosen: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Scores (S, C) and offsets in metres (S, C, 3) of the `chosen` candidates, given cosines (S, C, R)."""
        tokens = self.rf_encoder(self.embed_tap(taps) + self.tap_code)

        def judge(drawn: Tensor | None, tokens: Tensor, cosine: Tensor, profile: Tensor) -> Tensor:
            which = chosen if drawn is None else chosen.gather(1, drawn)
            cosine = cosine if drawn is None else cosine.take_along_dim(drawn[..., None], 1)
            size = max(1, CPU_CHUNK // which.shape[1]) if taps.is_cpu else len(taps)
            parts = zip(*(each.split(size) for each in (tokens, log_power, cosine, which)))
            return torch.cat([self.judge(prepared, profile, *part) for part in parts])

        inputs, count = [tokens, cosine, prepared.delay_profile], self.config.gradient_candidates
        if torch.is_grad_enabled() and 0 < count < chosen.shape[1]:
            judged = with_sampled_gradient(judge, inputs, self.parameters(), count)
        else:
            judged = judge(None, *inputs)
        return judged[..., 0], judged[..., 1:]

    def judge(
        self,
        prepared: PreparedRoom,
        profile: Tensor,
        tokens: Tensor,
        log_power: Tensor,
        cosine: Tensor,
        chosen: Tensor,
    ) -> Tensor:
        """(S, C, 4): the score, then the offset."""
        if self.config.profile_pooling:
            weights = profile[:, chosen].transpose(0, 1)
        else:
            weights = nn.functional.embedding(chosen, self.pooling)[:, None]
        pooled = (weights @ tokens).transpose(1, 2)  # Eq. 16

        level = (log_power[:, None] / 2 + 1).expand_as(cosine)
        path = self.embed_path(self.confidence(torch.stack([4 * cosine - 2, level], -1)))
        if self.config.relative_position:
            position = self.embed_position(relative_positions(prepared)).flatten(1)
            position = nn.functional.embedding(chosen, position).view_as(path)
        else:
            position = self.embed_position(prepared.receivers / 3)
        features = path + pooled + position + self.embed_orientation(prepared.rotations.flatten(1))  # Eq. 17
        fused = self.fuse(features).mean(2)
        offset = prepared.spacing / 2 * self.offset_head(fused).float().tanh()  # Eq. 18
        return torch.cat([self.score_head(fused).float(), offset], -1)


def relative_positions(prepared: PreparedRoom) -> Tensor:
    """(M, R, 10): each receiver as seen from each candidate, in the room's frame and in the array's."""
    offset = prepared.candidates[:, None] - prepared.receivers
    distance = offset.norm(dim=-1, keepdim=True).clamp(min=0.05)
    local = (offset[..., None] * prepared.rotations).sum(-2) / distance
    return torch.cat([offset / 2, 3 * local, offset / distance, 2 * distance.log() - 2], -1)
