"""Counting what the server does. It holds numbers and the names of repositories, never source text or file names."""

from collections import OrderedDict, defaultdict
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from codefilter.filtering.loop import OUTCOMES
from codefilter.serving.context import DEADLINE, NO_INDEX, OFF, OTHER_LANGUAGE, OVERLOADED, ContextResult
from codefilter.serving.drift import RATE_OUTCOMES, Comparison, DriftWindow
from codefilter.serving.releases import Release

LABELS = ("repository", "language")
STEPS = ("retrieve", "judge", "filter", "prefill", "decode")  # `filter` is the whole wait for a selection.
TIME_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
TOKEN_BUCKETS = (0, 64, 128, 256, 512, 1024, 2048, 4096)
MAX_AWAITING_FEEDBACK = 4096

Labels = tuple[str, str]


class Monitor:
    """The Prometheus metrics and the drift windows. Use it from the event loop alone."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "codefilter", "registry": self.registry}
        self.replies = Counter("replies", "By status; 499 is a caller that hung up.", ("route", "status"), **common)
        self.failures = Counter("generator_failures", "Completions that failed, streams too.", LABELS, **common)
        self.typed_through = Counter("typed_through", "Answers from the last completion.", LABELS, **common)
        self._reused = Counter("reused_selections", "Selections from an earlier keystroke.", LABELS, **common)
        self._outcomes = Counter("selections", "Runs of the filter.", (*LABELS, "outcome"), **common)
        self._fallbacks = Counter("fallbacks", "Why the in-file context was used.", (*LABELS, "reason"), **common)
        self._withheld = Counter("withheld_snippets", "Callers' snippets that were not allowed.", LABELS, **common)
        self._feedback = Counter("feedback", "Completions that callers reported on.", (*LABELS, "verdict"), **common)
        self._ranks = Histogram("stop_rank", "Candidates judged.", LABELS, buckets=(1, 2, 3, 5, 7, 10, 20), **common)
        self._tokens = Histogram("kept_tokens", "Cross-file tokens kept.", LABELS, buckets=TOKEN_BUCKETS, **common)
        self._seconds = Histogram("step_seconds", "Time per step.", (*LABELS, "step"), buckets=TIME_BUCKETS, **common)
        self._awaiting: OrderedDict[str, Labels] = OrderedDict()
        self._windows: dict[str, dict[Labels, DriftWindow]] = {}  # Only the served version's are kept.

    def record_selection(self, release: Release, result: ContextResult, seconds: float, is_comparable: bool) -> None:
        labels, selection = metric_labels(result), result.selection
        self._outcomes.labels(*labels, selection.outcome).inc()
        self._withheld.labels(*labels).inc(result.withheld)
        self._reused.labels(*labels).inc(result.is_reused)
        if selection.reason:
            is_known = selection.reason in (OFF, DEADLINE, NO_INDEX, OTHER_LANGUAGE, OVERLOADED)
            self._fallbacks.labels(*labels, selection.reason if is_known else "fault").inc()
        if selection.reason in (OFF, OTHER_LANGUAGE):
            return
        self._tokens.labels(*labels).observe(selection.tokens)
        if selection.decisions:
            self._ranks.labels(*labels).observe(len(selection.decisions))
        self.record_timings(result, **selection.timings, filter=seconds)
        if is_comparable:
            self._windows = {release.version: self._windows.get(release.version, defaultdict(DriftWindow))}
            self._windows[release.version][labels].add(line_key(result), selection)

    def record_timings(self, result: ContextResult, **steps: float) -> None:
        for step, seconds in steps.items():
            if seconds:
                self._seconds.labels(*metric_labels(result), step).observe(seconds)

    def await_feedback(self, reply_id: str, result: ContextResult) -> None:
        self._awaiting[reply_id] = metric_labels(result)
        if len(self._awaiting) > MAX_AWAITING_FEEDBACK:
            self._awaiting.popitem(last=False)

    def take_feedback(self, reply_id: str, accepted: bool) -> bool:
        """False for a reply that is unknown, too old, or already reported on."""
        if labels := self._awaiting.pop(reply_id, None):
            self._feedback.labels(*labels, "accepted" if accepted else "rejected").inc()
        return labels is not None

    def drift(self, release: Release) -> dict[Labels, list[Comparison]]:
        windows = self._windows.get(release.version, {}).items()
        return {labels: window.compare(release.evaluated) for labels, window in windows if release.evaluated}

    def traffic(self, release: Release, repositories: Collection[str] | None) -> list[dict[str, Any]]:
        """A row for each repository and language, read back from the metrics so that the two cannot differ."""
        totals: dict[Labels, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for sample in (sample for metric in self.registry.collect() for sample in metric.samples):
            if "repository" in sample.labels and "le" not in sample.labels:
                others = dict(sample.labels)
                labels = others.pop("repository"), others.pop("language")
                name = " ".join([sample.name.removeprefix("codefilter_"), *others.values()])
                totals[labels][name] = sample.value
        drift = self.drift(release)
        return [
            {**dict(zip(LABELS, labels, strict=True)), **_row(sums), "drift": list(map(asdict, drift.get(labels, ())))}
            for labels, sums in sorted(totals.items())
            if repositories is None or labels[0] in repositories
        ]


def metric_labels(result: ContextResult) -> Labels:
    return result.cursor.repository, result.language


def line_key(result: ContextResult) -> int:
    """A hash that is the same for every keystroke on a line."""
    above = result.cursor.prefix.rpartition("\n")[0]
    return hash((result.cursor.repository, above[-500:]))


def _row(totals: dict[str, float]) -> dict[str, Any]:
    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole else None

    def mean(name: str, label: str = "") -> float | None:
        return ratio(totals[f"{name}_sum {label}".strip()], totals[f"{name}_count {label}".strip()])

    outcomes: dict[str, int] = {outcome: int(totals[f"selections_total {outcome}"]) for outcome in OUTCOMES}
    accepted, rejected = (int(totals[f"feedback_total {verdict}"]) for verdict in ("accepted", "rejected"))
    reasons = {name.partition(" ")[2]: int(count) for name, count in totals.items() if "fallbacks_total" in name}
    requests = sum(outcomes.values())
    return {
        "requests": requests,
        "retrieval_rate": ratio(sum(outcomes[name] for name in RATE_OUTCOMES["retrieval_rate"]), requests),
        "outcomes": outcomes,
        "fallbacks": reasons,
        "stop_rank": mean("stop_rank"),
        "kept_tokens": mean("kept_tokens"),
        "feedback": accepted + rejected,
        "acceptance_rate": ratio(accepted, accepted + rejected),
        "generator_failures": int(totals["generator_failures_total"]),
        "seconds": {step: mean("step_seconds", step) for step in STEPS},
    }
