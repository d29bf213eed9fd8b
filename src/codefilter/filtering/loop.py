"""The one admission loop. What evaluation measures and what is served both go through it."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

from codefilter.errors import CodeFilterError
from codefilter.judges.interface import Cost, Judge
from codefilter.params.schema import Policy, Thresholds
from codefilter.prompts.renderer import Renderer
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk, Polarity

Outcome = Literal["enough_at_start", "no_positive", "stopped_early", "exhausted", "fallback"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


@dataclass(frozen=True)
class Decision:
    chunk: Chunk
    probabilities: dict[Polarity, float]
    polarity: Polarity
    kept: bool


@dataclass
class Selection:
    outcome: Outcome = "fallback"
    decisions: list[Decision] = field(default_factory=list)  # They are in rank order, as far as judging went.
    needs_more: list[float] = field(default_factory=list)  # It is asked at the start, then after each positive.
    tokens: int = 0  # The generator reads this many for the kept chunks.
    timings: dict[str, float] = field(default_factory=lambda: {"retrieve": 0.0, "judge": 0.0})  # These are seconds.
    cost: Cost = field(default_factory=Cost)
    reason: str | None = None  # A fallback says why. It never quotes source text.

    @property
    def kept(self) -> list[Chunk]:
        return [decision.chunk for decision in self.decisions if decision.kept]

    def as_json(self) -> dict[str, Any]:
        document = asdict(replace(self, decisions=[]))
        decisions = [vars(decision) | {"probabilities": dict(decision.probabilities)} for decision in self.decisions]
        chunks = [{**vars(decision.pop("chunk")), **decision} for decision in decisions]
        del document["decisions"]
        return {"outcome": self.outcome, "chunks": chunks, **document}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Selection":
        decisions = []
        for entry in map(dict, document["chunks"]):
            decided = [entry.pop(name) for name in ("probabilities", "polarity", "kept")]
            decisions.append(Decision(Chunk(**entry), *decided))
        others = {name: value for name, value in document.items() if name not in ("chunks", "cost")}
        return cls(decisions=decisions, cost=Cost(**document["cost"]), **others)


def admit(
    cursor: Cursor,
    retrieve: Callable[[Cursor], Sequence[Chunk]],
    judge: Judge,
    policy: Policy,
    renderer: Renderer,
    deadline: float | None = None,
) -> Selection:
    """Choose the chunks that the generator of `renderer` will see. `deadline` is a `time.monotonic` reading.

    Any fault leaves the in-file context alone, never all the chunks: unjudged, they can do more harm than none.
    """
    selection = Selection()
    try:
        selection.outcome = _run(selection, cursor, retrieve, judge, policy, renderer, deadline)
    except Exception as error:
        reason = str(error) if isinstance(error, CodeFilterError) else type(error).__name__
        return Selection("fallback", timings=selection.timings, cost=selection.cost, reason=reason)
    return selection


def classify(probabilities: Mapping[Polarity, float], thresholds: Thresholds) -> Polarity:
    return "pos" if probabilities["pos"] > thresholds.pos else "neg" if probabilities["neg"] > thresholds.neg else "neu"


def _run(
    selection: Selection,
    cursor: Cursor,
    retrieve: Callable[[Cursor], Sequence[Chunk]],
    judge: Judge,
    policy: Policy,
    renderer: Renderer,
    deadline: float | None,
) -> Outcome:
    @contextmanager
    def step(name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            selection.timings[name] += time.perf_counter() - started
        if deadline is not None and time.monotonic() > deadline:
            raise TimeoutError

    def wants_more() -> bool:
        with step("judge"):
            selection.needs_more.append(session.needs_more(accepted))
        return selection.needs_more[-1] > policy.thresholds.more

    accepted: list[Chunk] = []
    with step("judge"):
        session = judge.start(cursor)
    selection.cost = session.cost
    if not wants_more():
        return "enough_at_start"
    with step("retrieve"):
        candidates = retrieve(cursor)

    if policy.keep == "best":
        with step("judge"):
            rows = [session.polarity([], candidates, index) for index in range(len(candidates))]
        return _keep_best(selection, candidates, rows, policy.thresholds, renderer)

    for index, chunk in enumerate(candidates):
        with step("judge"):
            probabilities = session.polarity(accepted, candidates, index)
            polarity = classify(probabilities, policy.thresholds)
            wanted = polarity == "pos" or (polarity == "neu" and policy.keep == "non_negative")
            tokens = renderer.tokens([chunk]) if wanted else 0
        fits = selection.tokens + tokens <= renderer.budget
        selection.decisions.append(Decision(chunk, probabilities, polarity, wanted and fits))
        if not fits:
            return "stopped_early"
        selection.tokens += tokens
        if polarity == "pos":
            accepted.append(chunk)
            if index + 1 < len(candidates) and not wants_more():
                return "stopped_early"
    return "exhausted" if selection.kept else "no_positive"


def _keep_best(
    selection: Selection,
    candidates: Sequence[Chunk],
    rows: Sequence[dict[Polarity, float]],
    thresholds: Thresholds,
    renderer: Renderer,
) -> Outcome:
    """A small generator copies from one chunk. More raise the target's likelihood, but lower exact match."""
    best = max(range(len(rows)), key=lambda index: rows[index]["pos"], default=None)
    for index, (chunk, probabilities) in enumerate(zip(candidates, rows, strict=True)):
        polarity = classify(probabilities, thresholds)
        selection.decisions.append(Decision(chunk, probabilities, polarity, index == best and polarity == "pos"))
    selection.tokens = renderer.tokens(selection.kept)
    return "exhausted" if selection.kept else "no_positive"
