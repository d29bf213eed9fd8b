"""Counting what the server does. It holds numbers and the names of repositories, never source text or file names."""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import asdict
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from codefilter.filtering.loop import OUTCOMES
from codefilter.serving.choosing import DEADLINE, NO_INDEX, OFF, OTHER_LANGUAGE, Choice
from codefilter.serving.drift import SHARES, Comparison, Window
from codefilter.serving.releases import Release

PLACE = ("repository", "language")
STEPS = ("retrieve", "judge", "filter", "prefill", "decode")  # `filter` is the whole wait for a selection
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
AWAITING_FEEDBACK = 4096

Place = tuple[str, str]


class Monitor:
    """Use it from the event loop alone."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "codefilter", "registry": self.registry}
        self.replies = Counter("replies", "By status; 499 is a caller that hung up.", ("route", "status"), **own)
        self.failures = Counter("generator_failures", "Completions that failed, streams too.", PLACE, **own)
        self._outcomes = Counter("selections", "Runs of the filter.", (*PLACE, "outcome"), **own)
        self._fallbacks = Counter("fallbacks", "Why the in-file context was used.", (*PLACE, "reason"), **own)
        self._withheld = Counter("withheld_snippets", "Callers' snippets that were not allowed.", PLACE, **own)
        self._feedback = Counter("feedback", "Completions that callers reported on.", (*PLACE, "verdict"), **own)
        self._ranks = Histogram("stop_rank", "Candidates judged.", PLACE, buckets=(1, 2, 3, 5, 7, 10, 20), **own)
        tokens = (0, 64, 128, 256, 512, 1024, 2048, 4096)
        self._tokens = Histogram("kept_tokens", "Cross-file tokens kept.", PLACE, buckets=tokens, **own)
        self._seconds = Histogram("step_seconds", "Time per step.", (*PLACE, "step"), buckets=SECONDS, **own)
        self._awaiting: OrderedDict[str, Place] = OrderedDict()
        self._windows: dict[str, dict[Place, Window]] = {}  # of one version

    def chose(self, release: Release, choice: Choice, seconds: float, is_comparable: bool) -> None:
        place, selection = place_of(choice), choice.selection
        self._outcomes.labels(*place, selection.outcome).inc()
        self._withheld.labels(*place).inc(choice.withheld)
        if selection.reason:
            is_known = selection.reason in (OFF, DEADLINE, NO_INDEX, OTHER_LANGUAGE)
            self._fallbacks.labels(*place, selection.reason if is_known else "fault").inc()
        if selection.reason in (OFF, OTHER_LANGUAGE):
            return
        self._tokens.labels(*place).observe(selection.tokens)
        if selection.decisions:
            self._ranks.labels(*place).observe(len(selection.decisions))
        self.timed(choice, **selection.timings, filter=seconds)
        if is_comparable:
            self._windows = {release.version: self._windows.get(release.version, defaultdict(Window))}
            self._windows[release.version][place].add(line_of(choice), selection)

    def timed(self, choice: Choice, **steps: float) -> None:
        for step, seconds in steps.items():
            if seconds:
                self._seconds.labels(*place_of(choice), step).observe(seconds)

    def await_feedback(self, reply: str, choice: Choice) -> None:
        self._awaiting[reply] = place_of(choice)
        if len(self._awaiting) > AWAITING_FEEDBACK:
            self._awaiting.popitem(last=False)

    def take_feedback(self, reply: str, accepted: bool) -> bool:
        """False for a reply that is unknown, too old, or already reported on."""
        if place := self._awaiting.pop(reply, None):
            self._feedback.labels(*place, "accepted" if accepted else "rejected").inc()
        return place is not None

    def drift(self, release: Release) -> Iterator[tuple[Place, Comparison]]:
        for place, window in self._windows.get(release.version, {}).items():
            yield from ((place, own) for own in (window.compare(release.evaluated) if release.evaluated else ()))

    def traffic(self, release: Release, repositories: Collection[str] | None) -> list[dict[str, Any]]:
        """A row for each repository and language, read back from the metrics so that the two cannot differ."""
        totals: dict[Place, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for sample in (sample for metric in self.registry.collect() for sample in metric.samples):
            if "repository" in sample.labels and "le" not in sample.labels:
                labels = dict(sample.labels)
                place = labels.pop("repository"), labels.pop("language")
                name = " ".join([sample.name.removeprefix("codefilter_"), *labels.values()])
                totals[place][name] = sample.value
        drift = list(self.drift(release))
        return [
            {**dict(zip(PLACE, place, strict=True)), **_row(own)}
            | {"drift": [asdict(comparison) for at, comparison in drift if at == place]}
            for place, own in sorted(totals.items())
            if repositories is None or place[0] in repositories
        ]


def place_of(choice: Choice) -> Place:
    return choice.cursor.repository, choice.language


def line_of(choice: Choice) -> int:
    """The same for every keystroke on a line."""
    above = choice.cursor.prefix.rpartition("\n")[0]
    return hash((choice.cursor.repository, above[-500:]))


def _row(totals: dict[str, float]) -> dict[str, Any]:
    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole else None

    def mean(name: str, label: str = "") -> float | None:
        return ratio(totals[f"{name}_sum {label}".strip()], totals[f"{name}_count {label}".strip()])

    outcomes: dict[str, int] = {outcome: int(totals[f"selections_total {outcome}"]) for outcome in OUTCOMES}
    accepted, rejected = (int(totals[f"feedback_total {verdict}"]) for verdict in ("accepted", "rejected"))
    reasons = {name.partition(" ")[2]: int(count) for name, count in totals.items() if "fallbacks_total" in name}
    return {
        "requests": sum(outcomes.values()),
        "retrieval_rate": ratio(sum(outcomes[name] for name in SHARES["retrieval_rate"]), sum(outcomes.values())),
        "outcomes": outcomes,
        "fallbacks": reasons,
        "stop_rank": mean("stop_rank"),
        "kept_tokens": mean("kept_tokens"),
        "feedback": accepted + rejected,
        "acceptance_rate": ratio(accepted, accepted + rejected),
        "generator_failures": int(totals["generator_failures_total"]),
        "seconds": {step: mean("step_seconds", step) for step in STEPS},
    }
