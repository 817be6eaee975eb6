"""Building blocks."""

from itertools import pairwise

import torch
from torch import Tensor, nn

# Batched matrix products are slow on thousands of sequences this short, such as a candidate's receivers.
SHORT = 8


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def start_at_zero(network: nn.Sequential) -> nn.Sequential:
    """Shrink the last layer, for a correction that should begin by changing almost nothing."""
    for parameter in network[-1].parameters():
        parameter.data *= 0.01
    return network


class SelfAttention(nn.Module):
    """A pre-norm Transformer layer over the second-last axis.

    Attention is written out, since on a CPU PyTorch's fused kernel is several times slower at these sizes.
    """

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.project_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project_out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        length, width = tokens.shape[-2:]
        query, key, value = self.project_in(tokens).view(-1, length, 3, width).unbind(2)
        if length <= SHORT:
            # Which head each channel belongs to. One matrix product then sums within all the heads.
            head = torch.eye(self.heads, device=tokens.device).repeat_interleave(width // self.heads, 0)
            products = query.transpose(0, 1)[None].contiguous() * key.transpose(0, 1)[:, None].contiguous()
            weights = (products @ head * (self.heads / width) ** 0.5).softmax(0)
            attended = (weights @ head.T * value.transpose(0, 1)[:, None]).sum(0).transpose(0, 1)
        else:
            query, key, value = (
                x.unflatten(-1, (self.heads, -1)).transpose(1, 2) for x in (query, key, value)
            )
            attended = ((query * (self.heads / width) ** 0.5 @ key.mT).softmax(-1) @ value).transpose(1, 2)
        tokens = tokens + self.project_out(attended.reshape(tokens.shape))
        return tokens + self.feed_forward(tokens)
