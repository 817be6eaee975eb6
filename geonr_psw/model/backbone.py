"""The frozen GPT-2. Set GPT2_DIR to a folder with its files to use a local copy."""

import os
from functools import lru_cache
from typing import Any

import torch

from common.errors import InputError

HUB_NAME = "openai-community/gpt2"


def fetch(kind: Any, **options: Any) -> Any:
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging

    for library in (logging, hub_logging):
        library.set_verbosity_error()  # or each unused block would be listed
    source = os.environ.get("GPT2_DIR") or HUB_NAME
    try:
        return kind.from_pretrained(source, **options)
    except Exception as error:
        raise InputError(
            f"cannot load GPT-2 from {source} ({type(error).__name__}): copy config.json, "
            f"model.safetensors and tokenizer.json of {HUB_NAME} to a folder, and set GPT2_DIR to it"
        ) from error


@lru_cache(maxsize=2)
def load_gpt2(depth: int, pretrained: bool) -> Any:
    """The first `depth` blocks with the embeddings and the final norm, frozen and without dropout."""
    from transformers import GPT2Config, GPT2Model

    # gelu_pytorch_tanh is GPT-2's own activation, in one kernel.
    options = {"n_layer": depth, "activation_function": "gelu_pytorch_tanh", "attn_implementation": "sdpa"}
    options |= dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.0)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # a random backbone is not saved, so it must come out the same
        if pretrained:
            model = fetch(GPT2Model, dtype=torch.float32, use_safetensors=True, **options)
        else:
            model = GPT2Model(GPT2Config(**options))
    return model.requires_grad_(False).eval()


@lru_cache
def tokenizer() -> Any:
    from transformers import GPT2TokenizerFast

    return fetch(GPT2TokenizerFast)


def attention_mask(present: torch.Tensor) -> torch.Tensor:
    """(B, tokens) → (B, 1, tokens, tokens): true where a token may look, which is back and not at padding."""
    causal = torch.ones(present.shape[1], present.shape[1], dtype=torch.bool, device=present.device).tril()
    return causal & present[:, None, None, :]


def run_block(block: Any, hidden: torch.Tensor, mask: torch.Tensor, shared: int) -> torch.Tensor:
    """One GPT-2 block. The first `shared` tokens are the same in every row, so they are computed once."""
    if not shared:
        return block(hidden, attention_mask=mask)
    from transformers import DynamicCache

    cache = DynamicCache()
    opening = block(hidden[:1, :shared], cache, attention_mask=mask[:1, :, :shared, :shared])
    cache.batch_repeat_interleave(len(hidden))
    rest = block(hidden[:, shared:], cache, attention_mask=mask[:, :, shared:])
    return torch.cat([opening.expand(len(hidden), -1, -1), rest], 1)
