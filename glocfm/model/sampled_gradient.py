"""Scores every candidate, but back-propagates through a few. That makes training without a shortlist affordable.

Most candidates have next to no weight in Eq. 19, and so next to no gradient. Priority sampling (Duffield, Lund
and Thorup, 2007) keeps those with much of it, draws among the rest and scales them up, which is unbiased.
Shapes are for S samples and C candidates.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

# Given which candidates (S, K), or None for all, and the input tensors → their scores and offsets (S, K, 4).
Judge = Callable[..., Tensor]


def priority_sample(importance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """(S, C) → indices (S, count), and weights with which a sum over them estimates the sum over all C."""
    priority, index = (importance / (1 - torch.rand_like(importance))).topk(count + 1)
    index = index[:, :-1]
    return index, (priority[:, -1:] / importance.gather(1, index)).clamp(min=1)


class SampledGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, judge: Judge, count: int, input_count: int, *tensors: Tensor) -> Tensor:
        ctx.judge, ctx.count, ctx.input_count = judge, count, input_count
        ctx.autocast = torch.is_autocast_enabled(tensors[0].device.type)
        ctx.save_for_backward(*tensors)
        return judge(None, *tensors[:input_count])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        # The score and the offset have other units, so each gets half of the draws.
        sizes = torch.stack([gradient[..., 0].abs(), gradient[..., 1:].norm(dim=-1)]) + 1e-20
        index, weight = priority_sample((sizes / sizes.sum(-1, keepdim=True)).sum(0), ctx.count)
        drawn = gradient.take_along_dim(index[..., None], 1) * weight[..., None]

        saved = ctx.saved_tensors
        inputs = [tensor.detach().requires_grad_() for tensor in saved[: ctx.input_count]]
        with torch.enable_grad(), torch.autocast(gradient.device.type, torch.bfloat16, ctx.autocast):
            again = ctx.judge(index, *inputs)
        wanted = [*inputs, *saved[ctx.input_count :]]
        return None, None, None, *torch.autograd.grad(again, wanted, drawn, allow_unused=True)


def with_sampled_gradient(
    judge: Judge, inputs: list[Tensor], parameters: Iterable[Tensor], count: int
) -> Tensor:
    """`judge(None, *inputs)`, whose gradient goes through `count` candidates a sample."""
    return SampledGradient.apply(judge, count, len(inputs), *inputs, *parameters)
