"""A generator that runs in this process, through transformers."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationConfig
from transformers.modeling_layers import GradientCheckpointingLayer

from codefilter.generators.decoding import Decoding
from codefilter.generators.interface import Completion, Request
from codefilter.generators.local.drafting import Drafter
from codefilter.generators.local.linear_layers import prepack_linear_layers
from codefilter.generators.local.packing import Batch, KVCache, Pack, enable_packing
from codefilter.prompts.renderer import Pair
from codefilter.prompts.tokenizer import Ids, PlainTokenizer, shared_length

PACK_TOKENS = {"cpu": 768, "cuda": 16_384}  # On a CPU, a larger pack's activations fall out of the cache.
PACK_LOGITS = {"cpu": 512, "cuda": 2048}
BATCH_TOKENS = {"cpu": 8_000, "cuda": 64_000}  # It bounds the prompts that are decoded together, padding included.
BATCH_ROWS = 64
DRAFT_TOKENS = {"cpu": 48, "cuda": 1024}  # A step checks at most so many guessed tokens, over all its rows.


class _EarlyExitError(Exception):
    """It ends a forward pass whose later layers are not needed."""


def layers_of(model: Any) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]


class LocalGenerator:
    """A model that cannot be packed, such as a recurrent one, gets one plain pass a sequence."""

    def __init__(self, model: Any, tokenizer: PlainTokenizer) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer
        self.packed = enable_packing(model)
        self.layers = layers_of(model)
        self._device: torch.device = model.device
        self.draft_tokens = DRAFT_TOKENS[self._device.type]
        # A judge's next prompt, like an editor's next keystroke, shares a prefix with the last one.
        self._kv_cache = KVCache()
        self._lock = threading.Lock()

    @torch.inference_mode()
    def score(self, pairs: Sequence[Pair]) -> list[float]:
        # Nothing is carried over from an earlier call, so a score does not depend on what was scored before it.
        # A GPU is waited for once, at the end: each copy to or from it would leave it idle.
        targets_T = torch.tensor([token for pair in pairs for token in pair.target], device=self._device)
        targets, scores = targets_T.split([len(pair.target) for pair in pairs]), {}
        for index, logits_TV, _ in self._forward([_teacher_forced(pair) for pair in pairs], KVCache()):
            scores[index] = _log_likelihood(logits_TV, targets[index])
        return torch.stack([scores[index] for index in range(len(pairs))]).tolist() if pairs else []

    @torch.inference_mode()
    def probabilities(self, contexts: Sequence[Ids], tokens: Ids) -> list[list[float]]:
        results: list[list[float]] = [[] for _ in contexts]
        with self._lock:
            for index, logits_TV, make_cache in self._forward([(context, 1) for context in contexts], self._kv_cache):
                results[index] = logits_TV[0].float().softmax(-1)[tokens].tolist()
                make_last_cache = make_cache
            if contexts:
                self._kv_cache = make_last_cache()
        return results

    @torch.inference_mode()
    def states(self, contexts: Sequence[Ids], depths: Sequence[int]) -> np.ndarray:
        """Each context's hidden state at its last token, after each of these ascending numbers of layers."""
        packs, previous = [Pack(self._device)], list[int]()
        for context in contexts:
            is_full = len(packs[-1].ids) >= PACK_TOKENS[self._device.type]
            if is_full and 2 * shared_length(previous, context) < len(context):
                packs.append(Pack(self._device))
            packs[-1].add(previous := context, 1)
        with self._lock:
            return torch.cat([self._pack_states(pack, depths) for pack in packs]).float().cpu().numpy()

    @torch.inference_mode()
    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        completions: dict[int, Completion] = {}
        with self._lock:
            for group in self._similar_lengths(requests):
                completions.update(zip(group, self._complete_batch([requests[index] for index in group]), strict=True))
        return [completions[index] for index in range(len(requests))]

    @torch.inference_mode()
    def prepack(self) -> None:
        """Lay the weights out for this CPU's kernels now, so that no request waits for it."""
        if self.packed and self._device.type == "cpu":
            prepack_linear_layers(self.model)
            next(self._forward([([0], 1)], KVCache()))

    def forget(self) -> None:
        """Drop the KV cache, so that the next call is timed cold."""
        self._kv_cache = KVCache()

    def _forward(
        self, sequences: Sequence[tuple[Ids, int]], past: KVCache
    ) -> Iterator[tuple[int, Tensor, Callable[[], KVCache]]]:
        """For each `(ids, wanted)`: its index, its last `wanted` tokens' logits, and a getter of its KV cache."""
        if not self.packed:
            for index, (ids, wanted) in enumerate(sequences):
                row = torch.tensor([ids], device=self._device)
                yield index, self.model(row, logits_to_keep=wanted, use_cache=False).logits[0, -wanted:], KVCache
            return
        most_tokens, most_logits = PACK_TOKENS[self._device.type], PACK_LOGITS[self._device.type]
        pending = sorted(range(len(sequences)), key=lambda index: sequences[index][0], reverse=True)
        while pending:
            pack, members = Pack(self._device, past), []
            while pending and len(pack.ids) < most_tokens and len(pack.outputs) < most_logits:
                members.append(pending.pop())
                pack.add(*sequences[members[-1]])
            parts = pack.logits(self.model).split([sequences[index][1] for index in members])
            for run, (index, logits_TV) in enumerate(zip(members, parts, strict=True)):
                yield index, logits_TV, partial(pack.kv_cache, run, sequences[index][0])
            if pending:
                ids = sequences[members[-1]][0]
                past = pack.kv_cache(-1, ids[: shared_length(ids, sequences[pending[-1]][0])])

    def _pack_states(self, pack: Pack, depths: Sequence[int]) -> Tensor:
        states_TD: list[Tensor] = []

        def record(_: Any, __: Any, output: Tensor | tuple[Tensor, ...]) -> None:
            states_TD.append((output[0] if isinstance(output, tuple) else output)[0, pack.outputs])
            if len(states_TD) == len(depths):
                raise _EarlyExitError

        with ExitStack() as hooks, suppress(_EarlyExitError):
            for depth in depths:
                hooks.enter_context(self.layers[depth - 1].register_forward_hook(record))
            pack.logits(self.model)
        return torch.stack(states_TD, 1)

    def _similar_lengths(self, requests: Sequence[Request]) -> Iterator[list[int]]:
        rows = BATCH_ROWS if self.packed else 1
        group: list[int] = []
        for index in sorted(range(len(requests)), key=lambda index: len(requests[index].prompt.ids)):
            width = len(requests[index].prompt.ids) + requests[index].max_new_tokens
            if group and (len(group) == rows or (len(group) + 1) * width > BATCH_TOKENS[self._device.type]):
                yield group
                group = []
            group.append(index)
        if group:
            yield group

    def _complete_batch(self, requests: Sequence[Request]) -> list[Completion]:
        decodings = [Decoding(request, self.tokenizer) for request in requests]
        caches, prefill_seconds, references = [], [], []
        # One prompt keeps a CPU busy, and is timed exactly. A GPU needs many.
        for group in [decodings] if self._device.type == "cuda" else [[decoding] for decoding in decodings]:
            started = time.perf_counter()
            group_caches, group_references = self._prefill(group, reuse_cache=len(requests) == 1)
            seconds, lengths = time.perf_counter() - started, [len(decoding.request.prompt.ids) for decoding in group]
            prefill_seconds += [seconds * length / sum(lengths) for length in lengths]
            caches += group_caches
            references += group_references
        started = time.perf_counter()
        if self.packed:
            self._decode_together(decodings, caches)
        elif not decodings[0].finish_reason:
            self._decode_alone(decodings[0])
        seconds_per_token = (time.perf_counter() - started) / max(sum(len(decoding.ids) for decoding in decodings), 1)
        return [
            Completion(
                decoding.text,
                decoding.tokens,
                decoding.finish_reason or "length",
                seconds,
                seconds_per_token * len(decoding.ids),
                reference,
            )
            for decoding, seconds, reference in zip(decodings, prefill_seconds, references, strict=True)
        ]

    def _prefill(self, decodings: list[Decoding], reuse_cache: bool) -> tuple[list[KVCache], list[float | None]]:
        """Read prompts and pick their first tokens. Only a lone request reuses the cache: a batch is timed cold."""
        requests = [decoding.request for decoding in decodings]
        scored = [(row, request.reference) for row, request in enumerate(requests) if request.reference]
        sequences = [(request.prompt.ids, 1) for request in requests] + [_teacher_forced(pair) for _, pair in scored]
        caches = [KVCache()] * len(requests)
        references: list[float | None] = [None] * len(requests)
        for index, logits_TV, make_cache in self._forward(sequences, self._kv_cache if reuse_cache else KVCache()):
            if index < len(requests):
                caches[index] = make_cache()
                decodings[index].add(self._pick(logits_TV[0], decodings[index]))
            else:
                row, pair = scored[index - len(requests)]
                references[row] = float(_log_likelihood(logits_TV, torch.tensor(pair.target, device=self._device)))
        if reuse_cache:
            self._kv_cache = KVCache(caches[0].ids, dict(caches[0].states_GKD))
        return caches, references

    def _decode_together(self, decodings: list[Decoding], caches: list[KVCache]) -> None:
        active = [row for row, decoding in enumerate(decodings) if not decoding.finish_reason]
        if not active:
            return
        decodings = [decodings[row] for row in active]
        room = max(decoding.request.max_new_tokens + len(decoding.request.prompt.healed_text) for decoding in decodings)
        batch = Batch([caches[row] for row in active], room, self._device)
        drafters = {decoding: Drafter(decoding.request.prompt.ids, self._ends_line) for decoding in decodings}
        while active := [row for row, decoding in enumerate(decodings) if not decoding.finish_reason]:
            if len(active) <= 0.75 * len(decodings):  # Dropping rows copies the batch, so it waits for several.
                batch.keep(active)
                decodings = [decodings[row] for row in active]
            spare = self.draft_tokens // len(decodings)
            drafts = [drafters[decoding].draft(decoding.ids, min(spare, decoding.room - 1)) for decoding in decodings]
            tokens = [[decoding.ids[-1], *draft] for decoding, draft in zip(decodings, drafts, strict=True)]
            logits_TV = batch.step(self.model, tokens)
            likeliest, first = logits_TV[:, : self.tokenizer.size].argmax(-1).tolist(), 0
            for row, (decoding, draft) in enumerate(zip(decodings, drafts, strict=True)):
                for place, guess in enumerate([*draft, None], first) if not decoding.finish_reason else ():
                    is_unconstrained = likeliest[place] not in decoding.request.banned and decoding.allowed() is None
                    decoding.add(
                        token := likeliest[place] if is_unconstrained else self._pick(logits_TV[place], decoding)
                    )
                    batch.lengths[row] += 1
                    if decoding.finish_reason or token != guess:
                        break
                first += len(draft) + 1

    def _ends_line(self, token: int) -> bool:
        return "\n" in self.tokenizer.decode([token])

    def _decode_alone(self, decoding: Decoding) -> None:
        """Through `generate`, which knows every model's kind of cache."""

        def choose(_: Tensor, logits_BV: Tensor) -> Tensor:
            token = self._pick(logits_BV[0], decoding)
            decoding.add(token)
            return torch.full_like(logits_BV, -torch.inf).index_fill(1, torch.tensor([token], device=self._device), 0)

        def finished(ids_BT: Tensor, *_: Any, **__: Any) -> Tensor:
            return torch.tensor([bool(decoding.finish_reason)], device=self._device)

        request = decoding.request
        ids_BT = torch.tensor([request.prompt.ids + decoding.ids], device=self._device)
        # The model's own sampling settings must not apply.
        self.model.generation_config = GenerationConfig(pad_token_id=0)
        self.model.generate(
            ids_BT,
            attention_mask=torch.ones_like(ids_BT),
            max_new_tokens=request.max_new_tokens + len(request.prompt.healed_text),
            logits_processor=[choose],
            stopping_criteria=[finished],
        )

    def _pick(self, logits_V: Tensor, decoding: Decoding) -> int:
        if allowed := decoding.allowed():
            return allowed[int(logits_V[allowed].argmax())]
        logits_V = logits_V[: self.tokenizer.size].clone()  # A model may have more rows than its tokenizer has tokens.
        logits_V[list(decoding.request.banned)] = -torch.inf
        return int(logits_V.argmax())


def _teacher_forced(pair: Pair) -> tuple[Ids, int]:
    return pair.context + pair.target[:-1], len(pair.target)


def _log_likelihood(logits_TV: Tensor, target_T: Tensor) -> Tensor:
    return -torch.nn.functional.cross_entropy(logits_TV.float(), target_T, reduction="sum")
