"""Devices, mixed precision and the processes that `torchrun` starts."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as distributed

from common.errors import InputError


def pick_device(name: str = "auto") -> torch.device:
    if name not in ("auto", "cpu", "cuda") or (name == "cuda" and not torch.cuda.is_available()):
        raise InputError(f"--device {name}: this machine has no such device")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cuda", torch.cuda.current_device())


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Small gradients make denormal numbers, which slow a CPU several times over.

    Flushing them must not outlast training: it crashes SciPy's KDTree on points with a coordinate of zero.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} CPU, {torch.get_num_threads()} threads"


def autocast(device: torch.device, enabled: bool = True) -> torch.autocast:
    """bfloat16 where the processor has it: emulated, it is slower than float32."""
    native = (
        torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device.type, torch.bfloat16, enabled and native)


def join_processes(device: torch.device) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")


def rank_and_world() -> tuple[int, int]:
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def from_first_process(value: Any) -> Any:
    box = [value]
    if distributed.is_initialized():
        distributed.broadcast_object_list(box)
    return box[0]
