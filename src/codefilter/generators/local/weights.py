"""Loading a model's weights through transformers."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from codefilter.errors import InputError, first_line
from codefilter.generators.local import hardware


def load_model(folder: Path, precision: str) -> Any:
    logging.disable_progress_bar()
    hardware.tune_process()
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        raise InputError(f"Cannot load {folder} as a causal language model: {first_line(error)}") from error
    model, loading = loaded
    if missing := loading["missing_keys"]:  # Otherwise they would be random.
        raise InputError(f"The checkpoint in {folder} lacks {len(missing)} of its weights, such as {min(missing)}.")
    return model
