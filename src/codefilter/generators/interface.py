"""What every generator offers, whether it runs here or on a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from codefilter.prompts.renderer import Pair, Prompt
from codefilter.prompts.tokenizer import Ids, PlainTokenizer


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    max_new_tokens: int
    # Called with the text so far after each token; True ends the completion. It serves stops, streams and aborts.
    watch: Callable[[str], bool] | None = None
    # Scored in the same pass as the prompt, which it nearly shares. It has no effect on the completion.
    reference: Pair | None = None
    banned: tuple[int, ...] = ()
    stops: tuple[str, ...] = ()  # A server that answers in text may write out the format's special tokens.


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: int
    finish_reason: Literal["stop", "length"]
    prefill_seconds: float
    decode_seconds: float  # It is this request's share of its batch.
    reference_log_likelihood: float | None = None


class Generator(Protocol):
    tokenizer: PlainTokenizer

    def score(self, pairs: Sequence[Pair]) -> list[float]:
        """Each target's summed log-probability after its context, in nats."""

    def complete(self, requests: Sequence[Request]) -> list[Completion]:
        """Greedy completions. Any marker or special token ends one, and is not part of it."""

    def probabilities(self, contexts: Sequence[Ids], tokens: Ids) -> list[list[float]]:
        """For each context, the probability that each of `tokens` comes next."""
