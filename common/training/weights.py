"""Saving and loading the weights in a run folder."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from common.errors import reading
from common.files.writing import atomic
from common.runs import WEIGHTS


def learned_state(model: nn.Module) -> dict[str, torch.Tensor]:
    """A copy of the state without frozen parameters, such as a pretrained backbone's."""
    frozen = {
        name for name, value in model.named_parameters(remove_duplicate=False) if not value.requires_grad
    }
    return {
        name: value.detach().cpu().clone() for name, value in model.state_dict().items() if name not in frozen
    }


def load_state(model: nn.Module, state: dict[str, torch.Tensor]) -> None:
    """A model's `migrate`, if it has one, brings the state of an earlier release up to date."""
    state = getattr(model, "migrate", dict)(state)
    different = state.keys() ^ learned_state(model).keys()
    if different:
        raise ValueError(f"the model and the file differ in {min(different)}")
    model.load_state_dict(state, strict=False)


def save_tensors(
    path: Path, tensors: dict[str, torch.Tensor], metadata: dict[str, str] | None = None
) -> None:
    with atomic(path) as temporary:
        save_file({name: value.contiguous() for name, value in tensors.items()}, temporary, metadata)


def save_weights(model: nn.Module, folder: Path) -> None:
    """Weight matrices are stored in half precision, so the weights that were scored are the ones to ship."""
    matrices = {name for name, value in model.named_parameters() if value.ndim > 1 and "weight" in name}
    state = {
        name: value.half() if name in matrices else value for name, value in learned_state(model).items()
    }
    save_tensors(folder / WEIGHTS, state)


def load_weights(model: nn.Module, folder: Path) -> None:
    with reading(folder / WEIGHTS, "this model's weights"):
        load_state(model, load_file(folder / WEIGHTS))


def count_parameters(model: nn.Module) -> int:
    return sum(value.numel() for value in model.parameters() if value.requires_grad)
