"""Cached scores outlive releases, so both the scores and their keys are recorded here."""

import pytest
import torch
from support.tiny_models import random_model

from codefilter.generators.identity import identify, read_tokenizer
from codefilter.generators.local.generator import LocalGenerator
from codefilter.labeling import scoring
from codefilter.labeling.scoring import SCORING_VERSION, Scorer, ScoringRequest
from codefilter.params.schema import ModelParams, PromptParams, RuntimeParams
from codefilter.pipeline.legacy import keep_scores_reachable
from codefilter.prompts.renderer import Pair, Renderer
from codefilter.repository.cursor import Cursor
from codefilter.runtime.cache import open_cache
from codefilter.runtime.storage import write_json
from codefilter.workspace import Workspace

PAIRS = [Pair([*chunk, 5, 6, 7, 8], [9, 10, 11]) for chunk in ([], [20, 21, 22], range(30, 90))]
# By scoring version: the scores of the pairs, and the first pair's key. Never change a line; add one.
RECORDED = {1: ([-16.77538, -14.88119, -15.56994], "d862248c768eef7d50812a77d3b0e79e")}
LEGACY_KEY = "5f7b99a9a13b738f5950830d5b284a18"  # The same pair's key in release 0.1.0, with the tokenizer "earlier".


@pytest.fixture
def generator(fim_model, monkeypatch):
    """A generator for which every prompt is the first pair."""
    monkeypatch.setattr(Renderer, "pairs", lambda *_: PAIRS[:1])
    identity = identify(ModelParams(model=str(fim_model), precision="fp32"), "left_to_right", "cpu", "")
    return identity.model_copy(update={"revision": "abc"})


def look_up(generator, path=None):
    with open_cache(path) as cache:
        scorer = Scorer(generator, PromptParams(), RuntimeParams(), cache)
        entry = scorer.cache_keys(ScoringRequest(Cursor("a"), "b", []))
        return entry.keys[0], scorer.log_likelihoods(entry)[0]


def test_scores_change_only_with_the_scoring_version(fim_model):
    model = random_model("llama", 100)
    with torch.no_grad():  # Weights from a formula do not depend on torch's random numbers.
        for number, (_, weights) in enumerate(sorted(model.named_parameters())):
            steps = torch.arange(weights.numel(), dtype=torch.float64)
            weights.copy_((0.2 * torch.sin(steps**2 + number) + (weights.dim() == 1)).view_as(weights))
    scores = LocalGenerator(model, read_tokenizer(fim_model)).score(PAIRS)
    assert scores == pytest.approx(RECORDED[SCORING_VERSION][0], abs=1e-3), (
        "The same token ids now score differently. If that is meant, raise SCORING_VERSION and record the new scores."
    )


def test_the_key_holds_what_affects_a_score_and_nothing_else(generator):
    key = RECORDED[SCORING_VERSION][1]
    for change in ({}, {"tokenizer": "other"}, {"format": "none"}, {"parameters": 1}):
        assert look_up(generator.model_copy(update=change))[0] == key
    for change in ({"revision": "other"}, {"precision": "bf16"}, {"backend": "cuda"}, {"probes": [-1.0]}):
        assert look_up(generator.model_copy(update=change))[0] != key


@pytest.mark.parametrize("source", ["the last run", "an earlier version"])
def test_legacy_scores_are_found_whatever_today_s_tokenizer(generator, tmp_path, monkeypatch, source):
    workspace, earlier = Workspace(tmp_path), generator.model_copy(update={"tokenizer": "earlier", "format": "none"})
    if source == "the last run":
        earlier.write(workspace.resolved_generator)
    else:
        write_json(workspace.mlflow / "artifacts/1/artifacts/bundle/bundle.json", {"generator": earlier.model_dump()})
    with open_cache(workspace.results) as cache:
        cache.put({LEGACY_KEY: -1.5})
    keep_scores_reachable(workspace)
    generator.write(workspace.resolved_generator)
    keep_scores_reachable(workspace)

    assert look_up(generator.model_copy(update={"precision": "bf16"}), workspace.results)[1] is None
    for version, expected in ((2, None), (1, -1.5)):
        monkeypatch.setattr(scoring, "SCORING_VERSION", version)
        assert look_up(generator, workspace.results)[1] == expected
