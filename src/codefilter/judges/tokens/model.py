"""A base model with the five control tokens: preparing it for training, its loss, and saving it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint
from transformers import AutoTokenizer, TokenizersBackend

from codefilter.errors import InputError
from codefilter.generators.identity import ModelIdentity, read_tokenizer
from codefilter.generators.local.generator import layers_of
from codefilter.generators.local.packing import Pack, enable_packing
from codefilter.generators.local.weights import load_model
from codefilter.judges.tokens.prompts import CONTROL_TOKENS
from codefilter.judges.tokens.samples import TrainingSegment
from codefilter.params.schema import ControlHead, TrainParams
from codefilter.prompts.tokenizer import TOKENIZER_FILE

# Each new token starts as a word that means something like it: five copies of the mean could not be told apart.
INITIAL_WORDS = dict(zip(CONTROL_TOKENS, (" more", " enough", " yes", " no", " maybe"), strict=True))
# About a sample's weight. A constant, unlike a mean over the batch, is the same however a batch is split up.
LOSS_SCALE = 25.0


def control_tokenizer(base: ModelIdentity, head: ControlHead = "output") -> Any:
    """The base model's tokenizer as `read_tokenizer` reads it, with the control tokens if it will write them."""
    folder = base.folder()
    loader: Any = TokenizersBackend if (folder / TOKENIZER_FILE).is_file() else AutoTokenizer
    tokenizer, plain = loader.from_pretrained(folder, trust_remote_code=False), read_tokenizer(folder)
    tokenizer.bos_token_id, tokenizer.eos_token_id = plain.bos, plain.eos  # Some are only a class's defaults.
    if head == "output":
        tokenizer.add_tokens(list(CONTROL_TOKENS), special_tokens=True)
    return tokenizer


def prepare_model(base: ModelIdentity, tokenizer: Any, params: TrainParams, precision: str = "fp32") -> Any:
    torch.manual_seed(params.seed)
    model = load_model(base.folder(with_weights=True), precision).eval()
    if not enable_packing(model):
        raise InputError(
            f"{base.model} cannot be trained as a filter: its attention does not go through transformers' attention "
            "interface. Choose another base_model; as the generator it works."
        )
    trained_rows = _add_control_rows(model, tokenizer) if params.control_head == "output" else None
    blocks = layers_of(model)
    tuned = blocks[-(params.tuned_layers or 0) :]
    if params.tuned_layers and not trained_rows:
        model.requires_grad_(False)
        for block in tuned:
            block.requires_grad_(True)
    for block in blocks[: -len(tuned)]:  # The backward pass ends above these, and so skips the input embeddings too.
        block.requires_grad_(False).forward = torch.no_grad()(block.forward)
    # Under ZeRO-3, running a layer gathers it from all processes. They hang unless all recompute the same layers.
    stored: float = params.activation_tokens
    if params.deepspeed == "zero3":
        stored = 0 if stored < params.max_tokens else math.inf
    for number, block in enumerate(tuned, 1):
        block.forward = partial(_checkpointed_forward, block.forward, stored * len(blocks) / number)
    if params.method == "full":
        return model

    from peft import LoraConfig, get_peft_model

    frozen = {module for block in blocks[: -len(tuned)] for module in block.modules()}
    lora = LoraConfig(
        r=params.lora_rank,
        lora_alpha=2 * params.lora_rank,
        target_modules="all-linear",
        exclude_modules=[name for name, module in model.named_modules() if module in frozen] or None,
        trainable_token_indices=trained_rows,
    )
    return get_peft_model(model, lora)


def joint_loss(model: Any, samples: Sequence[Sequence[TrainingSegment]], device: torch.device) -> torch.Tensor:
    """The targets' and the control tokens' weighted cross-entropy per sample."""
    segments = [segment for sample in samples for segment in sample]
    return segment_loss(segments, segment_logits(model, segments, device)) / (LOSS_SCALE * len(samples))


def segment_logits(model: Any, segments: Sequence[TrainingSegment], device: torch.device) -> list[torch.Tensor]:
    """Each segment's logits at its target, from one pass. No logit is computed for any context."""
    pack, order = Pack(device), sorted(range(len(segments)), key=lambda index: segments[index].context)
    for index in order:
        pack.add(segments[index].context + segments[index].target[:-1], len(segments[index].target))
    parts = pack.logits(model).float().split([len(segments[index].target) for index in order])
    by_index = dict(zip(order, parts, strict=True))
    return [by_index[index] for index in range(len(segments))]


def segment_loss(segments: Sequence[TrainingSegment], logits: list[torch.Tensor]) -> torch.Tensor:
    logits_TV = torch.cat(logits)
    targets_T = torch.tensor([token for segment in segments for token in segment.target], device=logits_TV.device)
    weights_T = logits_TV.new_tensor([segment.weight for segment in segments for _ in segment.target])
    return (torch.nn.functional.cross_entropy(logits_TV, targets_T, reduction="none") * weights_T).sum()


def save_model(model: Any, tokenizer: Any, precision: str, folder: Path) -> None:
    """As a plain transformers model: adapters are merged, and nothing of how it was trained is needed to load it."""
    if hasattr(model, "merge_and_unload"):
        model = model.merge_and_unload()
    model.to(torch.bfloat16 if precision == "bf16" else torch.float32).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _add_control_rows(model: Any, tokenizer: Any) -> dict[str, list[int]]:
    """Return the control tokens' rows, by the name of each embedding."""
    if len(tokenizer) > model.get_input_embeddings().num_embeddings:  # Spare rows are used, and never cut off.
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    layers = {layer.weight: layer for layer in (model.get_output_embeddings(), model.get_input_embeddings())}
    rows = tokenizer.convert_tokens_to_ids(list(CONTROL_TOKENS))
    with torch.no_grad():
        for weight in layers:
            for row, word in zip(rows, INITIAL_WORDS.values(), strict=True):
                weight[row] = weight[tokenizer.encode(word, add_special_tokens=False)].mean(0)
    return {name: rows for name, module in model.named_modules() if module in layers.values()}


def _checkpointed_forward(
    forward: Callable[..., Any], stored_tokens: float, states: torch.Tensor, *args: Any, **kwargs: Any
) -> Any:
    """Activation checkpointing: the longer a pass, the more layers are recomputed instead of stored."""
    if states.shape[1] <= stored_tokens or not torch.is_grad_enabled():
        return forward(states, *args, **kwargs)
    return checkpoint(forward, states, *args, use_reentrant=False, **kwargs)
