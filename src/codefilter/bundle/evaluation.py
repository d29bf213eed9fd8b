"""A bundle's evaluation, as `reports/evaluation.json` holds it. It quotes no source text."""

from dataclasses import dataclass
from typing import Self

from pydantic import model_validator

from codefilter.bundle.provenance import RecordedModel
from codefilter.runtime.documents import Document

EVALUATION = "evaluation.json"


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. All three are None if there was nothing to measure."""

    value: float | None
    low: float | None
    high: float | None
    n: int


class Difference(Document):
    """One arm minus another, on the tasks that both ran."""

    exact_match: Estimate
    edit_similarity: Estimate
    log_likelihood: Estimate
    passed: Estimate | None = None


class ArmMetrics(Document):
    """An arm's means over its `n` tasks."""

    n: int
    exact_match: Estimate
    edit_similarity: Estimate
    chunks: float
    tokens: float
    prefill_seconds: float
    decode_seconds: float
    # Only the crosscodeeval profile compares identifiers, and only some evaluations run unit tests.
    identifier_match: Estimate | None = None
    identifier_f1: Estimate | None = None
    passed: Estimate | None = None
    versus: dict[str, Difference]


class ClassMetrics(Document):
    """Precision and recall for one polarity, among the chunks that were judged."""

    precision: Estimate
    recall: Estimate


class RankingMetrics(Document):
    """Average precision for pos: by chance, of the judge, and of the retriever's score."""

    chance: float | None
    judge: Estimate
    retriever: Estimate
    gain: Estimate
    calibration_error: Estimate


class JudgeMetrics(Document):
    """What the admission loop did with a judge on `n` tasks, what a task cost, and how it compares with the labels."""

    n: int
    outcomes: dict[str, int]
    fallback_reasons: list[str]
    stop_rank: float | None
    kept_tokens: float
    positives_kept: Estimate  # Unlike recall, this counts the positives after an early stop as missed.
    classes: dict[str, ClassMetrics]
    cost: dict[str, float]
    seconds: dict[str, float]
    average_precision: RankingMetrics


class Evaluation(Document):
    bundle: str
    generator: RecordedModel
    judge: str
    profile: str
    tasks: int
    repositories: int
    resampled_by: str
    arms: dict[str, ArmMetrics]
    # These repeat `arms` on subsets of the tasks. `labelled_tasks` and `by_kind` are empty if they would hold all.
    labelled_tasks: dict[str, ArmMetrics]
    tasks_with_a_negative: dict[str, ArmMetrics]
    by_kind: dict[str, dict[str, ArmMetrics]]
    judges: dict[str, JudgeMetrics]
    split: str | None = None
    skipped_tasks: int = 0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        arms = set(map(self.arm_of, self.judges))
        if self.judge not in self.judges or not arms <= set(self.arms) & set(self.labelled_tasks or self.arms):
            raise ValueError("a judge's figures are missing")
        return self

    @property
    def full_retrieval(self) -> str:
        """The arm that a filter must beat."""
        return "jaccard_all" if "jaccard_all" in self.arms else "all"

    def arm_of(self, judge: str) -> str:
        return "filter" if judge == self.judge else f"filter_{judge}"
