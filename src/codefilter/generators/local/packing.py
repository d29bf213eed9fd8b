"""Many token sequences in one forward pass, with no padding, and with whatever they start with in common read once.

Sorted, each sequence shares its longest prefix with the one before it. So a pack lays down only each sequence's new
tokens, and gives each a path: the places of all its tokens. A token has the position it has in its own sequence and
attends along its own path, so every sequence gets what a pass of its own would give.

The model is reached through transformers' attention interface alone. Tensor names end in their dimensions:
B batch, H query heads, G key heads, Q queries, K keys, D head size, T tokens, V vocabulary.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention.varlen import varlen_attn
from transformers import AttentionInterface

from codefilter.prompts.tokenizer import Ids, shared_length

PACKED_ATTENTION = "codefilter_packed"
QUERY_BLOCK = 128  # A block's scores stay in the CPU's cache, and most keys in its future are never multiplied.
FLASH_HEAD_SIZES = range(8, 257, 8)
_PLAIN_ARGUMENTS = {"position_ids", "use_cache", "cache_position", "is_causal", "output_attentions", "head_mask"}


@dataclass(frozen=True)
class AttentionOptions:
    scaling: float
    window: int | None
    softcap: float | None


@dataclass
class KVCache:
    """A sequence's token ids, with their keys and values in each attention layer."""

    ids: Ids = field(default_factory=list)
    states_GKD: dict[nn.Module, tuple[Tensor, Tensor]] = field(default_factory=dict)


class Pack:
    def __init__(self, device: torch.device, past: KVCache | None = None) -> None:
        """With a `past`, even an empty one, the pack goes on from it and remembers its own keys and values."""
        self.device, self.past = device, past
        self.ids: Ids = []
        self.positions: list[int] = []
        self.outputs: list[int] = []  # The logits of these new tokens are wanted.
        self.calls: list[AttentionOptions] = []
        self.unknown_arguments: set[str] = set()
        self._offset = len(past.ids) if past else 0
        self._last_ids, self._last_path = (past.ids if past else []), list(range(self._offset))
        self._sequences: list[tuple[list[int], int]] = []  # Each has a path, and a count of new tokens at its end.
        self._states_GKD: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def add(self, ids: Ids, wanted: int) -> None:
        """Add a sequence, with logits at its last `wanted` tokens."""
        shared = min(shared_length(self._last_ids, ids), len(ids) - wanted)
        start = self._offset + len(self.ids)
        self._last_ids, self._last_path = ids, [*self._last_path[:shared], *range(start, start + len(ids) - shared)]
        self._sequences.append((self._last_path, len(ids) - shared))
        self.ids += ids[shared:]
        self.positions += range(shared, len(ids))
        self.outputs += range(len(self.ids) - wanted, len(self.ids))

    def logits(self, model: nn.Module) -> Tensor:
        """One row for each wanted token, in the order added."""
        ids, positions, outputs = (
            torch.tensor(row, device=self.device) for row in (self.ids, self.positions, self.outputs)
        )
        result = model(ids[None], position_ids=positions[None], logits_to_keep=outputs, use_cache=False, layout=self)
        return result.logits[0]

    def kv_cache(self, index: int, ids: Ids) -> KVCache:
        """The cache of `ids`, which are a prefix of the sequence at `index`."""
        path = torch.tensor(self._sequences[index][0][: len(ids)], device=self.device, dtype=torch.long)
        return KVCache(
            ids, {layer: (keys[:, path], values[:, path]) for layer, (keys, values) in self._states_GKD.items()}
        )

    def attend(
        self, layer: nn.Module, query_BHQD: Tensor, key_BGKD: Tensor, value_BGKD: Tensor, options: AttentionOptions
    ) -> Tensor:
        self.calls.append(options)
        query_HQD, keys_GKD, values_GKD = query_BHQD[0], key_BGKD[0], value_BGKD[0]
        if self.past is not None:
            if self.past.ids:
                past_keys_GKD, past_values_GKD = self.past.states_GKD[layer]
                keys_GKD, values_GKD = (
                    torch.cat([past_keys_GKD, keys_GKD], 1),
                    torch.cat([past_values_GKD, values_GKD], 1),
                )
            self._states_GKD[layer] = keys_GKD, values_GKD
        flash_fits = query_HQD.is_cuda and query_HQD.dtype == torch.bfloat16 and query_HQD.shape[-1] in FLASH_HEAD_SIZES
        attend = self._attend_by_flash if flash_fits and not options.softcap else self._attend_by_blocks
        return attend(query_HQD, keys_GKD, values_GKD, options)[None]

    def _attend_by_blocks(
        self, query_HQD: Tensor, keys_GKD: Tensor, values_GKD: Tensor, options: AttentionOptions
    ) -> Tensor:
        """On a CPU, small matrix products beat the fused kernel, and skip what a sequence cannot see."""
        groups = len(keys_GKD)
        # The heads that share a key head become rows of one product, so keys are never repeated.
        query_GQHD = (query_HQD * options.scaling).unflatten(0, (groups, -1)).transpose(1, 2).contiguous()
        heads_per_group, blocks, done = query_GQHD.shape[2], [], 0
        for (places, new), path in zip(self._sequences, self._paths, strict=True):
            path_keys_GKD, path_values_GKD = keys_GKD[:, path].contiguous(), values_GKD[:, path].contiguous()
            for rows in _even_blocks(new):
                first = len(places) - new + rows.start
                end, earliest = first + len(rows), max(first - options.window + 1, 0) if options.window else 0
                query_GQD = query_GQHD[:, done + rows.start : done + rows.stop].flatten(1, 2)
                scores_GQK = _capped(torch.bmm(query_GQD, path_keys_GKD[:, earliest:end].mT), options.softcap)
                scores_GQHK = scores_GQK.unflatten(1, (len(rows), heads_per_group))
                scores_GQHK[..., first - earliest :] += self._future_QK[: len(rows), None, : len(rows)]
                if options.window and end - earliest > options.window:
                    ages_QK = torch.arange(first, end)[:, None] - torch.arange(earliest, end)
                    scores_GQHK.masked_fill_((ages_QK >= options.window)[:, None].to(self.device), -torch.inf)
                mixed_GQD = torch.bmm(scores_GQK.softmax(-1), path_values_GKD[:, earliest:end])
                blocks.append(mixed_GQD.unflatten(1, (len(rows), heads_per_group)).transpose(0, 1))
            done += new
        return torch.cat(blocks).flatten(1, 2)

    def _attend_by_flash(
        self, query_HQD: Tensor, keys_GKD: Tensor, values_GKD: Tensor, options: AttentionOptions
    ) -> Tensor:
        """On a GPU, one kernel serves all sequences. It takes a sequence's queries as the end of its path."""
        places_K, query_offsets, key_offsets = self._joined_paths
        heads_per_group = len(query_HQD) // len(keys_GKD)
        keys_KHD, values_KHD = (
            states.transpose(0, 1)[places_K].repeat_interleave(heads_per_group, 1) for states in (keys_GKD, values_GKD)
        )
        mixed_QHD: Any = varlen_attn(
            query_HQD.transpose(0, 1),
            keys_KHD,
            values_KHD,
            query_offsets,
            key_offsets,
            max(new for _, new in self._sequences),
            max(len(path) for path, _ in self._sequences),
            scale=options.scaling,
            window_size=((options.window or 0) - 1, 0),
        )
        return mixed_QHD

    @cached_property
    def _joined_paths(self) -> list[Tensor]:
        """All paths end to end, and where each sequence's queries and keys start."""
        paths, new_counts = zip(*self._sequences, strict=True)
        rows = chain(*paths), accumulate(new_counts, initial=0), accumulate(map(len, paths), initial=0)
        return [torch.tensor(list(row), device=self.device, dtype=torch.int32) for row in rows]

    @cached_property
    def _paths(self) -> list[slice | Tensor]:
        return [
            slice(path[0], path[-1] + 1) if path[-1] - path[0] < len(path) else torch.tensor(path, device=self.device)
            for path, _ in self._sequences
        ]

    @cached_property
    def _future_QK(self) -> Tensor:
        return torch.full((QUERY_BLOCK, QUERY_BLOCK), -torch.inf, device=self.device, dtype=torch.bfloat16).triu(1)


class Batch:
    """Sequences of any lengths that grow by a few tokens a step. A token's key is kept at its position in its row."""

    def __init__(self, caches: Sequence[KVCache], room: int, device: torch.device) -> None:
        self.device, self.lengths = device, [len(cache.ids) for cache in caches]
        self.unknown_arguments: set[str] = set()
        width = max(self.lengths) + room
        self._states_BGKD: dict[nn.Module, list[Tensor]] = {}
        for layer in list(caches[0].states_GKD):
            sides = zip(*(cache.states_GKD.pop(layer) for cache in caches), strict=True)
            self._states_BGKD[layer] = [
                torch.stack([functional.pad(states, (0, 0, 0, width - states.shape[1])) for states in side])
                for side in sides
            ]

    def step(self, model: nn.Module, tokens: Sequence[Ids]) -> Tensor:
        """The logits after each of each row's tokens, end to end. Add to `lengths` those tokens that are to stay."""
        entries = [
            (token, row, offset, self.lengths[row] + offset)
            for row, ids in enumerate(tokens)
            for offset, token in enumerate(ids)
        ]
        ids_T, self._rows_T, self._offsets_T, self._positions_T = torch.tensor(entries, device=self.device).T
        self._queries, self._end = max(map(len, tokens)), max(position for *_, position in entries) + 1
        self._masks_BQK: dict[tuple[int | None, int], Tensor] = {}
        return model(ids_T[None], position_ids=self._positions_T[None], use_cache=False, layout=self).logits[0]

    def keep(self, rows: list[int]) -> None:
        self.lengths = [self.lengths[row] for row in rows]
        for layer, sides in self._states_BGKD.items():
            self._states_BGKD[layer] = [side[rows] for side in sides]

    def attend(
        self, layer: nn.Module, query_BHQD: Tensor, key_BGKD: Tensor, value_BGKD: Tensor, options: AttentionOptions
    ) -> Tensor:
        rows_T, offsets_T, groups = self._rows_T, self._offsets_T, key_BGKD.shape[1]
        for kept_BGKD, new_BGKD in zip(self._states_BGKD[layer], (key_BGKD, value_BGKD), strict=True):
            kept_BGKD[rows_T, :, self._positions_T] = new_BGKD[0].transpose(0, 1)
        keys_BGKD, values_BGKD = (states[:, :, : self._end] for states in self._states_BGKD[layer])
        query_QHD = query_BHQD[0].transpose(0, 1)
        if self._is_ragged:
            padded_BQHD = query_QHD.new_zeros(len(keys_BGKD), self._queries, *query_QHD.shape[1:])
            padded_BQHD[rows_T, offsets_T] = query_QHD
        else:
            padded_BQHD = query_QHD.unflatten(0, (len(keys_BGKD), -1))
        # The heads that share a key head become rows of one product, so keys are never repeated.
        query_BGQD = padded_BQHD.unflatten(2, (groups, -1)).transpose(1, 2).flatten(2, 3)
        mask_BQK = self._mask(options.window, query_BHQD.shape[1] // groups, query_QHD.dtype)[:, None]
        if options.softcap:
            scores_BGQK = _capped(query_BGQD @ keys_BGKD.mT * options.scaling, options.softcap)
            mixed_BGQD = (scores_BGQK + mask_BQK).softmax(-1) @ values_BGKD
        else:
            mixed_BGQD = functional.scaled_dot_product_attention(
                query_BGQD, keys_BGKD, values_BGKD, mask_BQK, scale=options.scaling
            )
        mixed_BQHD = mixed_BGQD.unflatten(2, (self._queries, -1)).transpose(1, 2).flatten(2, 3)
        return (mixed_BQHD[rows_T, offsets_T] if self._is_ragged else mixed_BQHD.flatten(0, 1))[None]

    @property
    def _is_ragged(self) -> bool:
        return len(self._rows_T) < len(self.lengths) * self._queries

    def _mask(self, window: int | None, heads_per_group: int, dtype: torch.dtype) -> Tensor:
        if (window, heads_per_group) not in self._masks_BQK:
            positions_BQ = self._positions_T.new_zeros(len(self.lengths), self._queries)
            positions_BQ[self._rows_T, self._offsets_T] = self._positions_T
            ages_BQK = positions_BQ.repeat_interleave(heads_per_group, 1)[..., None] - torch.arange(
                self._end, device=self.device
            )
            is_unseen_BQK = (ages_BQK < 0) | (ages_BQK >= (window or self._end))
            self._masks_BQK[window, heads_per_group] = torch.where(is_unseen_BQK, -torch.inf, 0).to(dtype)
        return self._masks_BQK[window, heads_per_group]


def _even_blocks(count: int) -> list[range]:
    blocks = -(-count // QUERY_BLOCK)
    return [range(count * block // blocks, count * (block + 1) // blocks) for block in range(blocks)]


def _capped(scores: Tensor, softcap: float | None) -> Tensor:
    return (scores / softcap).tanh() * softcap if softcap else scores


def _attention(
    layer: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    layout: Pack | Batch,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    layout.unknown_arguments |= {name for name, given in others.items() if given is not None} - _PLAIN_ARGUMENTS
    if attention_mask is not None:
        layout.unknown_arguments.add("attention_mask")
    # Under autocast, rotary embeddings leave queries and keys wider than values.
    query, key = query.to(value.dtype), key.to(value.dtype)
    return layout.attend(
        layer, query, key, value, AttentionOptions(scaling or query.shape[-1] ** -0.5, sliding_window, softcap)
    ), None


AttentionInterface.register(PACKED_ATTENTION, _attention)


def enable_packing(model: Any) -> bool:
    """Switch a model to packed attention, if a trial shows that it then computes the same. Otherwise leave it be."""
    config, original = model.config.get_text_config(), model.config._attn_implementation
    # These rotary embeddings depend on the longest position in a pass, which packing would change.
    if re.search("longrope|dynamic", str(getattr(config, "rope_parameters", ""))):
        return False
    kinds = set(getattr(config, "layer_types", None) or ())
    if not model._supports_attention_backend or kinds - {"full_attention", "sliding_attention"}:
        return False
    windowed = "sliding_attention" in kinds if kinds else bool(getattr(config, "sliding_window", None))
    # A vocabulary's ends hold special and untrained tokens, on which bf16's rounding alone can exceed the tolerance.
    ordinary = [config.vocab_size // 4 + step for step in range(11)]
    first, second = ordinary[:6], ordinary[:2] + ordinary[6:]
    pack = Pack(model.device)
    pack.add(first, 1)
    pack.add(second, 5)
    with torch.no_grad():
        model.set_attn_implementation("eager")  # It defines the model: a fused kernel may skip a soft cap.
        expected = model(torch.tensor([second], device=model.device)).logits[0, -5:].float()
        model.set_attn_implementation(PACKED_ATTENTION)
        try:
            packed = pack.logits(model)[1:].float()
        except Exception:  # The model may not pass further arguments on to its attention.
            packed = None
    # Rounding to bf16 can throw a single position far off.
    overall, tolerance = (torch.max, 1e-3) if model.dtype == torch.float32 else (torch.median, 0.1)
    if (
        packed is not None
        and packed.shape == expected.shape
        and len(pack.calls) == getattr(config, "num_hidden_layers", None)
        and not pack.unknown_arguments
        and windowed == any(call.window for call in pack.calls)
        and overall((packed - expected).norm(dim=1) / expected.norm(dim=1)) <= tolerance
    ):
        return True
    model.set_attn_implementation(original)
    return False
