"""The layout of the prompt (Eq. 3 and 4), and the graph that the adapters pass messages along.

    Example <rays> -> <position>   ... for each exemplar ...   Query <rays> <instruction> ->

The position is read from the last arrow, which stands where an exemplar has its label.
"""

from dataclasses import dataclass
from typing import Literal

import torch

Role = Literal["marker", "signal", "prompt", "label"]
ARROW = " ->"
FR2_FROM_GHZ = 24.25


@dataclass(frozen=True)
class Segment:
    role: Role
    shot: int
    """Which link it belongs to. The query is the last."""
    text: str = ""
    """Empty where the segment holds rays or a position."""


def instruction(cue: bool, band_ghz: float | None) -> str:
    if not cue:
        return " position"
    band = "" if band_ghz is None else " FR2" if band_ghz >= FR2_FROM_GHZ else " FR1"
    return f"{band} geometry gives position"


def segments(shots: int, cue: bool, band_ghz: float | None) -> list[Segment]:
    """Without exemplars this is VPA (Eq. 3), and with them FPSA (Eq. 4)."""
    layout = []
    for shot in range(shots):
        layout += [Segment("marker", shot, "Example"), Segment("signal", shot)]
        layout += [Segment("prompt", shot, ARROW), Segment("label", shot)]
    layout += [Segment("marker", shots, "Query"), Segment("signal", shots)]
    return [*layout, Segment("prompt", shots, instruction(cue, band_ghz)), Segment("label", shots, ARROW)]


def receives(target: Segment, source: Segment) -> bool:
    """Signals inform their prompt, and a prompt its label. Exemplars also inform later prompts."""
    if target.shot == source.shot:
        return (source.role, target.role) in (("signal", "prompt"), ("prompt", "label"))
    return source.shot < target.shot and target.role == "prompt" and source.role in ("signal", "label")


@dataclass(frozen=True)
class Graph:
    """`members` (segments, tokens) and `edges` (target segment, source segment), both 0 or 1."""

    members: torch.Tensor
    edges: torch.Tensor
    receivers: torch.Tensor
    """The indices of the tokens that have an incoming edge."""


def graph(layout: list[Segment], lengths: list[int], device: torch.device) -> Graph:
    members = torch.eye(len(layout)).repeat_interleave(torch.tensor(lengths), dim=1)
    edges = torch.tensor([[receives(target, source) for source in layout] for target in layout]).float()
    receivers = (edges.sum(1) @ members).nonzero()[:, 0]
    return Graph(members.to(device), edges.to(device), receivers.to(device))
