"""A challenger beside the champion, on the workspace's test tasks and with its generator."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from codefilter.bundle.bundle import Bundle
from codefilter.corpus.store import Corpus
from codefilter.errors import InputError
from codefilter.evaluation import intervals
from codefilter.evaluation.arms import Arm, baseline_arms, kept_by
from codefilter.evaluation.conclusions import BASELINES
from codefilter.evaluation.evaluate import predict
from codefilter.evaluation.execution import UnitTests
from codefilter.evaluation.inference import select_all, select_example
from codefilter.evaluation.suites import with_labels, workspace_suite
from codefilter.evaluation.summary import Prediction, difference
from codefilter.filtering.filter import Filter
from codefilter.filtering.loop import Selection
from codefilter.filtering.requests import RequestBuilder
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.loading import load_generator
from codefilter.labeling.scoring import Scorer
from codefilter.labeling.tables import Example
from codefilter.params.schema import Params
from codefilter.releasing.margins import CheckResult, within_margin
from codefilter.runtime.cache import ResultCache
from codefilter.runtime.progress import track
from codefilter.runtime.storage import digest
from codefilter.tasks.task import Task
from codefilter.workspace import Workspace

# These are added to the stated shares, so that a champion that keeps almost nothing can still be replaced.
TOKEN_ALLOWANCE, MILLISECOND_ALLOWANCE = 20, 10


@dataclass(frozen=True)
class ComparedFilter:
    bundle: Bundle
    builder: RequestBuilder
    examples: list[Example]
    retrieval_seconds: dict[str, float]
    selections: dict[str, Selection]


@dataclass(frozen=True)
class Comparison:
    workspace: Workspace
    params: Params
    generator: ModelIdentity
    cache: ResultCache

    def run_filter(self, bundle: Bundle) -> ComparedFilter:
        """Each filter gets its own retriever's candidates, labelled by the one generator with the same thresholds."""
        bundle.require_mode(self.params.prompt.mode)
        suite = workspace_suite(self.workspace, "test", bundle)
        scorer = Scorer(self.generator, bundle.manifest.prompt, self.params.runtime, self.cache)
        examples = with_labels(suite.examples, scorer, self.params.label)
        selections = select_all(examples, bundle, self.params.runtime, self.cache)
        builder = RequestBuilder(self.generator, scorer.renderer)
        return ComparedFilter(bundle, builder, examples, suite.seconds, selections)

    def against_baselines(self, new: ComparedFilter) -> list[CheckResult]:
        candidates = {example.task.id: example.candidates for example in new.examples}
        baselines = baseline_arms(candidates, new.selections, new.builder.renderer)
        filtered, checks = self._predict(new, kept_by(new.selections)), []
        for arm in ("none", "top_k"):
            checks += self._quality(filtered, self._predict(new, baselines[arm]), f" against {BASELINES[arm]}")
        return checks

    def against_champion(self, new: ComparedFilter, old: ComparedFilter) -> list[CheckResult]:
        margins, tasks = self.params.promote, [example.task for example in new.examples]
        challenger, champion = (self._predict(side, kept_by(side.selections)) for side in (new, old))
        added_tokens = [challenger[task.id].tokens - champion[task.id].tokens for task in tasks]
        added = intervals.mean(added_tokens, [task.repository for task in tasks])
        allowed = margins.tokens * fmean(prediction.tokens for prediction in champion.values()) + TOKEN_ALLOWANCE
        checks = [
            *self._quality(challenger, champion),
            self._precision(new, old),
            within_margin("cross-file tokens", added, allowed, len(tasks), higher_is_better=False),
            self._latency(new, old),
        ]
        if _neg_stands_above_placebo(new.bundle):
            checks.append(self._recall(new, old))
        return checks

    def _precision(self, new: ComparedFilter, old: ComparedFilter) -> CheckResult:
        """Of the chunks that were kept as pos, on every task. Labelling only those costs little."""
        rows = []
        for side in (new, old):
            kept = [
                Example(
                    replace(example.task, labelled=True),
                    [
                        one.chunk
                        for one in side.selections[example.task.id].decisions
                        if one.kept and one.polarity == "pos"
                    ],
                )
                for example in side.examples
            ]
            scorer = Scorer(self.generator, side.bundle.manifest.prompt, self.params.runtime, self.cache)
            labelled = with_labels(kept, scorer, self.params.label)
            rows += [(side is new, label.polarity == "pos", one.task) for one in labelled for label in one.labels or ()]
        margin = self.params.promote.positive_precision
        return _share_check("positive precision", rows, margin, len(new.examples), "sample.tasks.test")

    def _recall(self, new: ComparedFilter, old: ComparedFilter) -> CheckResult:
        rows = [
            (side is new, decision.polarity == "neg", example.task)
            for side in (new, old)
            for example in side.examples
            for decision, label in zip(side.selections[example.task.id].decisions, example.labels or [], strict=False)
            if label.polarity == "neg"
        ]
        labels_all = all(example.task.labelled for example in new.examples)
        setting = "sample.tasks.test" if labels_all else "sample.labelled_test_tasks"
        tasks = sum(bool(example.labels) for example in new.examples)
        return _share_check("negative recall", rows, self.params.promote.negative_recall, tasks, setting)

    def _quality(self, new: dict[str, Prediction], old: dict[str, Prediction], against: str = "") -> list[CheckResult]:
        gain, margins = difference(new, old), self.params.promote
        checks = [within_margin(f"exact match{against}", gain.exact_match, -margins.exact_match, len(new))]
        if margins.test_commands:
            passed = gain.passed or intervals.mean([], [])
            checks.append(within_margin(f"unit tests passed{against}", passed, -margins.unit_tests, passed.n))
        return checks

    def _predict(self, side: ComparedFilter, arm: Arm) -> dict[str, Prediction]:
        params, commands = self.params, self.params.promote.test_commands
        results = predict(side.examples, {"arm": arm}, side.builder, params, self.cache, whole_functions=bool(commands))
        predictions = {result.task: result for result in results}
        repositories = Corpus(self.workspace.corpus).repositories()
        origins = {row.name: Path(row.origin) for row in repositories if row.split == "test"}
        functions = [example.task for example in side.examples if example.task.kind == "function"]
        for name, command in commands.items():
            if name not in origins or not origins[name].is_dir():
                raise InputError(f"promote.test_commands: {name} is not a test repository that came from a folder.")
            tests = UnitTests({name: origins[name]}, command)
            covered = tests.covered([task for task in functions if task.repository == name])
            predictions |= {
                result.task: result for result in tests.judged(covered, results) if result.repository == name
            }
        return predictions

    def _latency(self, new: ComparedFilter, old: ComparedFilter) -> CheckResult:
        """Both are timed now, in turns: timings from two earlier runs would compare two states of the machine."""
        generator, margins, sides = load_generator(self.generator, self.params.runtime), self.params.promote, (new, old)
        filters = [
            Filter.from_bundle(side.bundle, side.bundle.adapt(self.params, ()), renderer=side.builder.renderer)
            for side in sides
        ]
        tasks = [example.task for example in new.examples]
        sample = sorted(range(len(tasks)), key=lambda index: digest(tasks[index].id))[: margins.timed_tasks]

        def milliseconds(side: ComparedFilter, context_filter: Filter, index: int) -> float:
            example = side.examples[index]
            getattr(generator, "forget", lambda: None)()
            started = time.perf_counter()
            selection = select_example(context_filter, example)
            generator.complete([side.builder.request(example.task.cursor, selection.kept, 1)])
            retrieval = 0 if selection.outcome == "enough_at_start" else side.retrieval_seconds[example.task.id]
            return 1000 * (time.perf_counter() - started + retrieval)

        timings = np.zeros((len(sample) + 1, 2))
        for turn, index in enumerate(track([sample[-1], *sample], "Timing", len(sample) + 1)):
            for column in (turn % 2, 1 - turn % 2):
                timings[turn, column] = milliseconds(sides[column], filters[column], index)
        challenger, champion = timings[1:].T  # The first turn only warms up.
        added = intervals.mean((challenger - champion).tolist(), [tasks[index].repository for index in sample])
        allowed = margins.latency * float(champion.mean()) + MILLISECOND_ALLOWANCE
        return within_margin(
            "time to first token, ms", added, allowed, len(sample), "promote.timed_tasks", higher_is_better=False
        )


def _share_check(
    name: str, rows: list[tuple[bool, bool, Task]], margin: float, tasks: int, setting: str
) -> CheckResult:
    """Compare two shares of right answers. A row says whether it is the challenger's, and whether it is right."""
    is_new, is_right = (np.array([row[column] for row in rows], bool) for column in range(2))
    if rows and not is_new.any():
        return CheckResult(name, "fail", "the champion has one, and this version has nothing to measure it on")
    if rows and is_new.all():
        return CheckResult(name, "pass", "the champion has nothing to measure it on")
    groups = intervals.resampling_groups([task for *_, task in rows])
    gap = intervals.statistic(partial(_gap, is_new, is_right), groups)
    if gap.value is not None:
        # Few chunks that all come out alike resample to no spread at all. Wilson's bound for them is the least.
        least = 100 * intervals.Z_95**2 / (min(is_new.sum(), (~is_new).sum()) + intervals.Z_95**2)
        gap = intervals.widened(gap, gap.value - least, gap.value + least)
    return within_margin(name, gap, -margin, tasks, setting)


def _gap(is_new: np.ndarray, is_right: np.ndarray, weights: np.ndarray) -> float:
    new, old = weights * is_new, weights * ~is_new
    if not (new.sum() and old.sum()):
        return math.nan
    return 100 * float(np.average(is_right, weights=new) - np.average(is_right, weights=old))


def _neg_stands_above_placebo(bundle: Bundle) -> bool:
    """Whether candidates are neg more often than unrelated chunks. Otherwise neg is noise, and so is its recall."""
    shares = bundle.provenance.gates["quality"].shares
    real, placebo = shares["all"], shares["placebo"]
    if real.neg is None or placebo.neg is None:
        return False
    error = math.sqrt(real.neg * (1 - real.neg) * (1 / real.tasks + 1 / placebo.n))
    return real.neg - placebo.neg > intervals.Z_95 * error
