"""The paper's judge: a language model's probabilities for the control tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from codefilter.generators.interface import Generator
from codefilter.judges.interface import Cost, JudgeConfig, UnsureError
from codefilter.judges.tokens.head import HEAD, Head, HeadJudge
from codefilter.judges.tokens.prompts import ControlPrompts
from codefilter.prompt_formats import FORMATS
from codefilter.prompts.renderer import Renderer
from codefilter.prompts.tokenizer import Ids, shared_length
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import POLARITIES, Chunk, Polarity


@dataclass(frozen=True)
class TokenJudge:
    """`batched` is an approximation: all candidates are judged at once, none of them seeing what was accepted."""

    model: Generator
    renderer: Renderer
    min_legal_probability: float
    batched: bool = False

    def start(self, cursor: Cursor) -> "TokenSession":
        return TokenSession(self, cursor)


class TokenSession:
    def __init__(self, judge: TokenJudge, cursor: Cursor) -> None:
        self.cost = Cost()
        self._judge = judge
        self._prompts = ControlPrompts(judge.renderer, judge.renderer.frame(cursor))
        self._last_context: Ids = []
        self._batch: list[list[float]] = []

    def needs_more(self, accepted: Sequence[Chunk]) -> float:
        context = self._fit_context(self._prompts.for_sufficiency, accepted)
        return self._normalise(self._forward([context], [self._prompts.more, self._prompts.enough])[0])[0]

    def polarity(self, accepted: Sequence[Chunk], candidates: Sequence[Chunk], index: int) -> dict[Polarity, float]:
        legal = list(self._prompts.polarities.values())
        if self._judge.batched:
            self._batch = self._batch or self._forward(
                [self._prompts.for_polarity([], chunk) for chunk in candidates], legal
            )
            self.cost.candidates_read = len(candidates)
            raw = self._batch[index]
        else:
            context = self._fit_context(lambda some: self._prompts.for_polarity(some, candidates[index]), accepted)
            self.cost.candidates_read += 1
            raw = self._forward([context], legal)[0]
        return dict(zip(POLARITIES, self._normalise(raw), strict=True))

    def _fit_context(self, build: Callable[[Sequence[Chunk]], Ids], accepted: Sequence[Chunk]) -> Ids:
        """A judge with a shorter context than the generator's forgets the earliest chunks."""
        while len(ids := build(accepted)) >= self._judge.renderer.context and accepted:
            accepted = accepted[1:]
        return ids

    def _forward(self, contexts: list[Ids], legal: Ids) -> list[list[float]]:
        for context in contexts:
            self.cost.tokens_read += len(context) - shared_length(self._last_context, context)
            self._last_context = context
        self.cost.control_tokens += len(contexts)
        return self._judge.model.probabilities(contexts, legal)

    def _normalise(self, raw: list[float]) -> list[float]:
        total = sum(raw)
        if not (total > 0 and total >= self._judge.min_legal_probability):
            raise UnsureError(f"the legal control tokens had a probability of {total:.2g}")
        return [probability / total for probability in raw]


def load(config: JudgeConfig) -> TokenJudge | HeadJudge:
    model, base = config.model, config.base_model
    assert model and base
    renderer = Renderer(model.tokenizer, FORMATS[base.format], config.prompt, base.context)
    if (config.folder / HEAD).exists():
        return HeadJudge(model, renderer, Head.read(config.folder / HEAD))
    return TokenJudge(model, renderer, config.policy.min_legal_probability, batched=config.name == "tokens-batched")
