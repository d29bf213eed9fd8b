"""A generator that runs in this process, through transformers."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from codefilter.generators.decoding import Decoding
from codefilter.generators.interface import Completion, Request
from codefilter.generators.local.packing import Batch, KVCache, Pack, enable_packing
from codefilter.prompts.renderer import Pair
from codefilter.prompts.tokenizer import Ids, PlainTokenizer, shared_length

PACK_TOKENS = {"cpu": 768, "cuda": 4096}  # on a CPU, a larger pack's activations fall out of the cache
PACK_LOGITS = 512
BATCH_TOKENS = {"cpu": 8_000, "cuda": 64_000}  # of prompts decoded together, padding included
BATCH_ROWS = 64


class LocalGenerator:
    """A model that cannot be packed, such as a recurrent one, gets one plain pass a sequence."""

    def __init__(self, model: Any, tokenizer: PlainTokenizer) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer
        self.packed = enable_packing(model)
        self._device: torch.device = model.device
        # A judge's next question, like an editor's next keystroke, starts as the last one did.
        self._recent = KVCache()
        self._lock = threading.Lock()

    @torch.inference_mode()
    def score(self, pairs: Sequence[Pair]) -> list[float]:
        # Nothing is carried over from an earlier call, so a score does not depend on what was scored before it.
        scores = [0.0] * len(pairs)
        for index, logits_TV, _ in self._read([_teacher_forced(pair) for pair in pairs], KVCache()):
            scores[index] = _log_likelihood(logits_TV, pairs[index].target)
        return scores

    @torch.inference_mode()
    def probabilities(self, contexts: Sequence[Ids], tokens: Ids) -> list[list[float]]:
        results: list[list[float]] = [[] for _ in contexts]
        with self._lock:
            for index, logits_TV, read in self._read([(context, 1) for context in contexts], self._recent):
                results[index] = logits_TV[0].float().softmax(-1)[tokens].tolist()
                last_read = read
            if contexts:
                self._recent = last_read()
        return results

    @torch.inference_mode()
    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        completions: dict[int, Completion] = {}
        with self._lock:
            for group in self._similar_lengths(requests):
                completions.update(zip(group, self._complete_batch([requests[index] for index in group]), strict=True))
        return [completions[index] for index in range(len(requests))]

    def forget(self) -> None:
        """Drop the remembered prefix, so that the next call is timed cold."""
        self._recent = KVCache()

    def _read(
        self, sequences: Sequence[tuple[Ids, int]], past: KVCache
    ) -> Iterator[tuple[int, Tensor, Callable[[], KVCache]]]:
        """For each `(ids, wanted)`: its index, the logits at its last `wanted` tokens, and a way to its state."""
        if not self.packed:
            for index, (ids, wanted) in enumerate(sequences):
                row = torch.tensor([ids], device=self._device)
                yield index, self.model(row, logits_to_keep=wanted, use_cache=False).logits[0, -wanted:], KVCache
            return
        waiting = sorted(range(len(sequences)), key=lambda index: sequences[index][0], reverse=True)
        while waiting:
            pack, members = Pack(self._device, past), []
            while waiting and len(pack.ids) < PACK_TOKENS[self._device.type] and len(pack.outputs) < PACK_LOGITS:
                members.append(waiting.pop())
                pack.add(*sequences[members[-1]])
            parts = pack.logits(self.model).split([sequences[index][1] for index in members])
            for run, (index, logits_TV) in enumerate(zip(members, parts, strict=True)):
                yield index, logits_TV, partial(pack.prefix, run, sequences[index][0])
            if waiting:
                ids = sequences[members[-1]][0]
                past = pack.prefix(-1, ids[: shared_length(ids, sequences[waiting[-1]][0])])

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
        prefixes, prefill_seconds, references = [], [], []
        for decoding in decodings:
            started = time.perf_counter()
            prefix, reference = self._prefill(decoding, warm=len(requests) == 1)
            prefill_seconds.append(time.perf_counter() - started)
            prefixes.append(prefix)
            references.append(reference)
        started = time.perf_counter()
        if self.packed:
            self._decode_together(decodings, prefixes)
        elif not decodings[0].finish_reason:
            self._decode_alone(decodings[0])
        seconds_a_token = (time.perf_counter() - started) / max(sum(len(decoding.ids) for decoding in decodings), 1)
        return [
            Completion(
                own.text, own.tokens, own.finish_reason or "length", seconds, seconds_a_token * len(own.ids), reference
            )
            for own, seconds, reference in zip(decodings, prefill_seconds, references, strict=True)
        ]

    def _prefill(self, decoding: Decoding, warm: bool) -> tuple[KVCache, float | None]:
        """Read a prompt and pick its first token. Only a lone request reuses a prefix: a batch is timed cold."""
        request, reference = decoding.request, None
        sequences = [(request.prompt.ids, 1)] + ([_teacher_forced(request.reference)] if request.reference else [])
        for index, logits_TV, read in self._read(sequences, self._recent if warm else KVCache()):
            if index == 0:
                prefix = read()
                decoding.add(self._pick(logits_TV[0], decoding))
            elif request.reference:
                reference = _log_likelihood(logits_TV, request.reference.target)
        if warm:
            self._recent = KVCache(prefix.ids, dict(prefix.states_GKD))
        return prefix, reference

    def _decode_together(self, decodings: list[Decoding], prefixes: list[KVCache]) -> None:
        going = [row for row, decoding in enumerate(decodings) if not decoding.finish_reason]
        if not going:
            return
        decodings = [decodings[row] for row in going]
        room = max(own.request.max_new_tokens + len(own.request.prompt.lead) for own in decodings)
        batch = Batch([prefixes[row] for row in going], room, self._device)
        while going := [row for row, decoding in enumerate(decodings) if not decoding.finish_reason]:
            if len(going) <= 0.75 * len(decodings):  # dropping rows copies the batch, so it waits for several
                batch.keep(going)
                decodings = [decodings[row] for row in going]
            logits_BV = batch.step(self.model, [decoding.ids[-1] for decoding in decodings])
            likeliest = logits_BV[:, : self.tokenizer.size].argmax(-1).tolist()
            for decoding, token, logits_V in zip(decodings, likeliest, logits_BV, strict=True):
                if not decoding.finish_reason:
                    free = token not in decoding.request.banned and decoding.allowed() is None
                    decoding.add(token if free else self._pick(logits_V, decoding))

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
        self.model.generation_config = GenerationConfig(pad_token_id=0)  # none of the model's own sampling settings
        self.model.generate(
            ids_BT,
            attention_mask=torch.ones_like(ids_BT),
            max_new_tokens=request.max_new_tokens + len(request.prompt.lead),
            logits_processor=[choose],
            stopping_criteria=[finished],
        )

    def _pick(self, logits_V: Tensor, decoding: Decoding) -> int:
        if allowed := decoding.allowed():
            return allowed[int(logits_V[allowed].argmax())]
        logits_V = logits_V[: self.tokenizer.size].clone()  # a model may have more rows than its tokenizer has tokens
        logits_V[list(decoding.request.banned)] = -torch.inf
        return int(logits_V.argmax())


def _teacher_forced(pair: Pair) -> tuple[Ids, int]:
    return pair.context + pair.target[:-1], len(pair.target)


def _log_likelihood(logits_TV: Tensor, target: Ids) -> float:
    target_T = torch.tensor(target, device=logits_TV.device)
    return -float(torch.nn.functional.cross_entropy(logits_TV.float(), target_T, reduction="sum"))
