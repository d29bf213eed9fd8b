"""A challenger beside the champion, on the workspace's test tasks and with its generator."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from codefilter.bundle.bundle import Bundle
from codefilter.corpus.store import Corpus
from codefilter.errors import InputError
from codefilter.evaluation import intervals
from codefilter.evaluation.arms import Arm, kept_by, truncated
from codefilter.evaluation.evaluate import predict
from codefilter.evaluation.execution import UnitTests
from codefilter.evaluation.suites import with_labels, workspace_suite
from codefilter.evaluation.summary import Prediction, difference
from codefilter.evaluation.trials import select_all, select_example
from codefilter.filtering.filter import Filter
from codefilter.filtering.loop import Selection
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.loading import load_generator
from codefilter.labeling.scoring import Scorer
from codefilter.labeling.tables import Example
from codefilter.params.schema import Params
from codefilter.releasing.margins import Finding, within_margin
from codefilter.retrieval.chunks import Polarity
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.progress import track
from codefilter.runtime.storage import digest
from codefilter.workspace import Workspace

# On top of the stated shares, so that a champion that keeps almost nothing can still be replaced.
TOKEN_ALLOWANCE, MILLISECOND_ALLOWANCE = 20, 10


@dataclass(frozen=True)
class ComparedFilter:
    bundle: Bundle
    writer: RequestBuilder
    examples: list[Example]
    retrieval_seconds: dict[str, float]
    selections: dict[str, Selection]


@dataclass(frozen=True)
class Comparison:
    workspace: Workspace
    params: Params
    generator: ModelIdentity
    cache: ResultCache

    def enter(self, bundle: Bundle) -> ComparedFilter:
        """Each filter gets its own retriever's candidates, labelled by the one generator with the same thresholds."""
        bundle.require_mode(self.params.prompt.mode)
        suite = workspace_suite(self.workspace, "test", bundle)
        scorer = Scorer(self.generator, bundle.manifest.prompt, self.params.runtime, self.cache)
        examples = with_labels(suite.examples, scorer, self.params.label)
        selections = select_all(examples, bundle, self.params.runtime, self.cache)
        return ComparedFilter(
            bundle, RequestBuilder(self.generator, scorer.renderer), examples, suite.seconds, selections
        )

    def against_baselines(self, first: ComparedFilter) -> list[Finding]:
        everything = {own.task.id: first.writer.renderer.within_budget(own.candidates) for own in first.examples}
        spent = sum(first.writer.renderer.tokens(own.kept) for own in first.selections.values())
        baselines: dict[str, Arm] = {
            "no retrieval": {task: [] for task in everything},
            "truncation at equal tokens": truncated(everything, spent, first.writer.renderer),
        }
        own = self._predict(first, kept_by(first.selections))
        return [
            finding
            for name, arm in baselines.items()
            for finding in self._quality(own, self._predict(first, arm), f" against {name}")
        ]

    def against_champion(self, new: ComparedFilter, old: ComparedFilter) -> list[Finding]:
        margins, tasks = self.params.promote, [own.task for own in new.examples]
        ours, theirs = (self._predict(own, kept_by(own.selections)) for own in (new, old))
        added = intervals.mean(
            [ours[task.id].tokens - theirs[task.id].tokens for task in tasks], [own.repository for own in tasks]
        )
        allowed = margins.tokens * fmean(own.tokens for own in theirs.values()) + TOKEN_ALLOWANCE
        findings = [
            *self._quality(ours, theirs),
            _class_finding("positive precision", new, old, "pos", margins.positive_precision),
            within_margin("cross-file tokens", added, allowed, len(tasks), higher_is_better=False),
            self._latency(new, old),
        ]
        if _neg_stands_above_placebo(new.bundle):
            findings.append(_class_finding("negative recall", new, old, "neg", margins.negative_recall))
        return findings

    def _quality(self, ours: dict[str, Prediction], theirs: dict[str, Prediction], against: str = "") -> list[Finding]:
        figures, margins = difference(ours, theirs), self.params.promote
        findings = [within_margin(f"exact match{against}", figures["exact_match"], -margins.exact_match, len(ours))]
        if margins.test_commands:
            passed = figures.get("passed") or intervals.mean([], [])
            findings.append(within_margin(f"unit tests passed{against}", passed, -margins.unit_tests, passed["n"]))
        return findings

    def _predict(self, who: ComparedFilter, arm: Arm) -> dict[str, Prediction]:
        params, commands = self.params, self.params.promote.test_commands
        settings = (who.writer, params.max_new_tokens, params.runtime, self.cache)
        predictions = predict(who.examples, {"arm": arm}, *settings, whole_functions=bool(commands))
        origins = {
            own.name: Path(own.origin) for own in Corpus(self.workspace.corpus).repositories() if own.split == "test"
        }
        for name, command in commands.items():
            if name not in origins or not origins[name].is_dir():
                raise InputError(f"promote.test_commands: {name} is not a test repository that came from a folder.")
            tests = UnitTests({name: origins[name]}, command)
            functions = [own.task for own in who.examples if (own.task.repository, own.task.kind) == (name, "function")]
            judged = {
                own.task: own for own in tests.judged(tests.covered(functions), predictions) if own.repository == name
            }
            predictions = [judged.get(own.task, own) for own in predictions]
        return {own.task: own for own in predictions}

    def _latency(self, new: ComparedFilter, old: ComparedFilter) -> Finding:
        """Timed now, and in turns: timings from two earlier runs would compare two states of the machine."""
        runtime = self.params.runtime
        generator = load_generator(self.generator, runtime)
        filters = [
            replace(Filter.from_bundle(side.bundle, side.bundle.adapt(self.params, ())), renderer=side.writer.renderer)
            for side in (new, old)
        ]
        places = sorted(range(len(new.examples)), key=lambda at: digest(new.examples[at].task.id))[
            : self.params.promote.timed_tasks
        ]

        def milliseconds(side: int, at: int) -> float:
            who = (new, old)[side]
            example = who.examples[at]
            getattr(generator, "forget", lambda: None)()
            started = time.perf_counter()
            selection = select_example(filters[side], example)
            generator.complete([who.writer.request(example.task.cursor, selection.kept, 1)])
            retrieving = who.retrieval_seconds[example.task.id] * (selection.outcome != "enough_at_start")
            return 1000 * (time.perf_counter() - started + retrieving)

        timed = np.zeros((len(places) + 1, 2))
        for turn, at in enumerate(track([places[-1], *places], "Timing", len(places) + 1)):
            for side in (turn % 2, 1 - turn % 2):
                timed[turn, side] = milliseconds(side, at)
        ours, theirs = timed[1:].T  # the first turn only warms up
        added = intervals.mean((ours - theirs).tolist(), [new.examples[at].task.repository for at in places])
        allowed = self.params.promote.latency * float(theirs.mean()) + MILLISECOND_ALLOWANCE
        return within_margin(
            "time to first token, ms", added, allowed, len(places), "promote.timed_tasks", higher_is_better=False
        )


def _class_finding(name: str, new: ComparedFilter, old: ComparedFilter, polarity: Polarity, margin: float) -> Finding:
    """Of precision for pos, of recall for neg."""
    rows = [
        (who is new, decision.polarity == label.polarity, example.task)
        for who in (new, old)
        for example in who.examples
        for decision, label in zip(who.selections[example.task.id].decisions, example.labels or [], strict=False)
        if (decision if polarity == "pos" else label).polarity == polarity
    ]
    is_new, is_right = (np.array([row[at] for row in rows], bool) for at in range(2))
    if rows and not is_new.any():
        return Finding(name, "fail", "the champion has one, and this version has nothing to measure it on")
    if rows and is_new.all():
        return Finding(name, "pass", "the champion has nothing to measure it on")
    groups = intervals.resampling_groups([task for *_, task in rows])
    gap = intervals.statistic(partial(_gap, is_new, is_right), groups)
    if gap["value"] is not None:
        # Few chunks that all come out alike resample to no spread at all. Wilson's bound for them is the least.
        least = 100 * intervals.Z_95**2 / (min(is_new.sum(), (~is_new).sum()) + intervals.Z_95**2)
        gap = intervals.widened(gap, gap["value"] - least, gap["value"] + least)
    labelled = sum(bool(own.labels) for own in new.examples)
    setting = "sample.tasks.test" if all(own.task.labelled for own in new.examples) else "sample.labelled_test_tasks"
    return within_margin(name, gap, -margin, labelled, setting)


def _gap(is_new: np.ndarray, is_right: np.ndarray, weights: np.ndarray) -> float:
    sides: Sequence[np.ndarray] = (weights * is_new, weights * ~is_new)
    if not all(side.sum() for side in sides):
        return math.nan
    return 100 * float(np.average(is_right, weights=sides[0]) - np.average(is_right, weights=sides[1]))


def _neg_stands_above_placebo(bundle: Bundle) -> bool:
    """Otherwise neg is noise, and so is its recall."""
    shares = bundle.provenance["gates"]["quality"]["shares"]
    real, placebo = shares["all"], shares["placebo"]
    if not placebo["n"]:
        return False
    error = math.sqrt(real["neg"] * (1 - real["neg"]) * (1 / real["tasks"] + 1 / placebo["n"]))
    return bool(real["neg"] - placebo["neg"] > intervals.Z_95 * error)
