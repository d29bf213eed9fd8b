import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from support.generators import FIM, make_renderer
from support.tiny_models import random_model
from support.workspaces import copy_of, run_stages

from codefilter import Cursor, Filter, api
from codefilter.errors import InputError
from codefilter.generators.local import generator as local
from codefilter.judges.tokens.head import Calibrator, Head, HeadJudge, Probe
from codefilter.judges.tokens.head_training import Row, fit_probe
from codefilter.retrieval.chunks import Chunk
from codefilter.runtime.storage import read_json


def tasks_with(state_weight, score_weight, count=300, width=8):
    rng = np.random.default_rng(0)
    states, scores = rng.normal(0, 1, (count, 5, width)), rng.uniform(0, 10, (count, 5))
    labels = rng.random((count, 5)) < expit(state_weight * states[..., 0] + score_weight * (scores - 5))
    return [list(map(Row, 100 + 7 * task[:, None], *rest)) for task, *rest in zip(states, labels, scores, strict=True)]


def test_a_probe_finds_the_probabilities_that_made_the_labels():
    probe, _ = fit_probe(tasks_with(1.5, 0.3), 0)
    for state, score in ((0, 5), (1, 5), (0, 9), (-1, 2)):
        given = probe.probability(100 + 7 * state * np.eye(8)[0], Chunk("a.py", 1, 1, "x", score, "aligned"))
        assert given == pytest.approx(expit(1.5 * state + 0.3 * (score - 5)), abs=0.05)
    assert probe.probability(np.full(8, 100.0), Chunk.given("a.py", "x")) == pytest.approx(0.5, abs=0.05)


def test_states_that_say_nothing_are_not_trusted_though_they_outnumber_the_labels():
    tasks = tasks_with(0, 0, count=40, width=500)
    probe, held_out = fit_probe(tasks, 0)
    rows = [row for task in tasks for row in task]
    assert roc_auc_score([row.label for row in rows], held_out) == pytest.approx(0.5, abs=0.1)
    assert all(0.25 < probe.probability(row.states_LD[0]) < 0.75 for row in rows)


@pytest.mark.parametrize("tasks", [[], [[Row(np.ones((1, 4)), True)]], [[Row(np.ones((1, 4)), False)] * 3] * 2])
def test_too_few_labels_still_give_a_probability(tasks):
    assert 0 < fit_probe(tasks, 0)[0].probability(np.zeros(4), Chunk("a.py", 1, 1, "x", 1, "aligned")) < 1


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_states_are_those_of_a_plain_pass_and_later_layers_do_not_run(architecture, monkeypatch):
    monkeypatch.setitem(local.PACK_TOKENS, "cpu", 8)
    tokenizer = make_renderer().tokenizer
    plain, packed = (random_model(architecture, tokenizer.size) for _ in range(2))
    generator, contexts = local.LocalGenerator(packed, tokenizer), [[5] * 9, [5] * 8 + [6, 7], [8, 9, 10], [8, 9]]
    expected = [plain(torch.tensor([ids]), output_hidden_states=True).hidden_states[1][0, -1] for ids in contexts]
    with generator.layers[1].register_forward_pre_hook(lambda *_: pytest.fail("It ran.")):
        assert generator.states(contexts, [1])[:, 0] == pytest.approx(torch.stack(expected).detach().numpy(), abs=1e-4)


@pytest.mark.parametrize("prompt", [{}, FIM])
def test_each_chunk_is_read_once_and_alone_in_the_generators_prompt(prompt):
    class Recorder(list):
        def states(self, contexts, depths):
            self.extend(contexts)
            return np.ones((len(contexts), 1, 1))

    renderer, cursor, model = make_renderer(**prompt), Cursor("before\n", "after"), Recorder()
    probe = Probe(weights=[1], alone=Calibrator(slope=1), with_score=Calibrator())
    session = HeadJudge(model, renderer, Head(layer=1, pos=probe, neg=probe, more=probe)).start(cursor)
    chunks = [Chunk.given("a.py", f"chunk {rank}") for rank in range(3)]
    for index in range(3):
        assert sum(session.polarity(chunks[:index], chunks, index).values()) == pytest.approx(1)
    session.needs_more(chunks[:1])
    assert model == [renderer.ids(renderer.frame(cursor), [chunk]) for chunk in chunks]
    assert session.cost.candidates_read == 3


@pytest.mark.slow
def test_the_default_recipe_runs_from_training_to_a_completion(default, copier, toy_repositories, tmp_path):
    settings = ["train.judges=[tokens]", f"base_model.model={copier}"]
    workspace = run_stages(run_stages(copy_of(default, tmp_path / "w", *settings), last="resolve"), "train")
    evaluation = read_json(workspace.evaluation)
    assert evaluation["judges"]["tokens"]["outcomes"]["fallback"] == 0
    assert evaluation["arms"]["filter_own"]["versus"]["filter"]["log_likelihood"]["value"] > -0.25
    assert api.complete(toy_repositories[0], "m1.py", 9, model=str(workspace.bundle), generator="self")["completion"]
    with pytest.raises(InputError, match="reads a middle layer"):
        Filter.load(workspace.bundle, settings=["runtime.judge_server=http://127.0.0.1:9"])
