import json
import random

import pytest
from support.toy_code import statement

from codefilter import api
from codefilter.errors import InputError
from codefilter.generators.identity import identify
from codefilter.generators.local.generator import LocalGenerator
from codefilter.labeling.scoring import Scorer, ScoringRequest
from codefilter.params.schema import ModelParams, PromptParams, RuntimeParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk
from codefilter.runtime.cache import open_cache

TASK = {
    "prefix": "def gix(tan):\n    ban",
    "target": ".dix.kon.mux(zan)",
    "chunks": [{"path": "m1.py", "text": "    ban.dix.kon.mux(zan)\n"}, {"path": "m2.py", "text": "    ban.pun.gax"}],
}


def score(tmp_path, model, *tasks, settings=()):
    (tmp_path / "tasks.jsonl").write_text("".join(json.dumps(task, ensure_ascii=False) + "\n" for task in tasks))
    return api.score(tmp_path / "tasks.jsonl", str(model), ["runtime.workers=1", *settings])


def test_a_chunk_that_holds_the_answer_is_positive(tmp_path, copier):
    rng, tasks = random.Random(0), []
    for _ in range(10):
        line, other = statement(rng), statement(rng)
        chunks = [{"path": "m1.py", "text": f"{other}\n{line}"}]
        tasks.append({"prefix": f"def gix(tan):\n{statement(rng)}\n{line[:7]}", "target": line[7:], "chunks": chunks})
    helped = [result for result in score(tmp_path, copier, *tasks) if result["chunks"][0]["polarity"] == "pos"]
    assert len(helped) >= 8
    assert all(result["chunks"][0]["log_likelihood"] > result["baseline"] for result in helped)


def test_line_ends_change_no_score_and_a_separator_splits_no_record(tmp_path, copier):
    windows = json.loads(json.dumps(TASK).replace("\\n", "\\r\\n"))
    plain, from_windows, other = score(tmp_path, copier, TASK, windows, {**TASK, "prefix": "a\u2028b\x0c"})
    assert plain == from_windows != other


def test_an_empty_target_is_skipped_with_a_reason(tmp_path, copier):
    assert score(tmp_path, copier, {**TASK, "target": ""})[0]["skipped"] == "the target is empty"


def test_the_suffix_counts_in_fim_alone(tmp_path, fim_model):
    tasks = [{**TASK, "suffix": suffix} for suffix in ("\nban", "\nzux")]
    first, second = score(tmp_path, fim_model, *tasks)
    assert first == second
    for placement in ("before_prefix", "after_suffix"):
        first, second = score(
            tmp_path, fim_model, *tasks, settings=["prompt.mode=fim", f"prompt.placement={placement}"]
        )
        assert first["baseline"] != second["baseline"]


def test_a_broken_line_is_named(tmp_path, copier):
    with pytest.raises(InputError, match="line 2: target"):
        score(tmp_path, copier, TASK, {"prefix": "a"})


def test_only_what_the_cache_lacks_is_scored(tmp_path, copier, monkeypatch):
    scored, real_score = [], LocalGenerator.score
    monkeypatch.setattr(LocalGenerator, "score", lambda self, pairs: scored.extend(pairs) or real_score(self, pairs))
    model = identify(ModelParams(model=str(copier), precision="fp32"), "left_to_right", "cpu", "")

    def count(identity, *texts):
        scored.clear()
        request = ScoringRequest(Cursor(TASK["prefix"]), TASK["target"], [Chunk.given("", text) for text in texts])
        with open_cache(tmp_path / "cache.sqlite") as cache:
            [(_, values)] = Scorer(identity, PromptParams(), RuntimeParams(workers=1), cache).score([request])
        return len(scored), values

    scored_count, values = count(model, "a")
    assert scored_count == 2
    assert count(model, "a") == (0, values)
    scored_count, longer = count(model, "a", "b" * 300)
    assert (scored_count, longer[:2]) == (1, values)
    for change in ({"revision": "other"}, {"precision": "bf16"}, {"backend": "vllm"}):
        assert count(model.model_copy(update=change), "a")[0] == 2
