"""PSW adapters (Eq. 5): gated, low-rank messages from the signal words to the prompt and on to the label."""

import torch
from torch import nn
from torch.nn import functional

from geonr_psw.model.prompt import Graph


def edge_weights(targets: torch.Tensor, sources: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
    """1 + cosine similarity on each edge, normalised over a target's edges: (B, targets, sources).

    The states are layer-normalised, so their dot product over their width is the cosine.
    """
    weights = (1 + targets @ sources.mT / sources.shape[-1]) * edges
    return weights / (weights.sum(-1, keepdim=True) + 1e-6)


class Adapter(nn.Module):
    """h_t ← h_t + α · U · Σ_s w_ts · gelu(D · h_s), where U·D is Eq. 5's W at low rank.

    A fine adapter's nodes are tokens. A coarse adapter's are the means of whole segments.
    """

    def __init__(self, width: int, rank: int, coarse: bool) -> None:
        super().__init__()
        self.coarse = coarse
        self.down = nn.Linear(width, rank)
        self.up = nn.Linear(rank, width, bias=False)
        self.gate = nn.Parameter(torch.tensor(0.1))

    def forward(self, hidden: torch.Tensor, present: torch.Tensor, graph: Graph) -> torch.Tensor:
        """`hidden` is (B, tokens, width), and `present` (B, tokens) is 0 for padding."""
        segment_of_receiver = graph.members.T[graph.receivers]
        if self.coarse:
            nodes = functional.layer_norm((graph.members * present[:, None]) @ hidden, hidden.shape[-1:])
            weights = segment_of_receiver @ edge_weights(nodes, nodes, graph.edges)
        else:
            nodes = functional.layer_norm(hidden, hidden.shape[-1:])
            edges = segment_of_receiver @ graph.edges @ graph.members * present[:, None]
            weights = edge_weights(nodes.index_select(1, graph.receivers), nodes, edges)
        # Scaling by the fan-in keeps Adam's steps, at the paper's learning rate of 0.01, in proportion.
        message = weights @ functional.gelu(self.down(nodes) * (64 / hidden.shape[-1]) ** 0.5)
        return hidden.index_add(1, graph.receivers, (self.gate * self.up(message)).to(hidden.dtype))
