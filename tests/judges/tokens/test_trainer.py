import random
import re
from dataclasses import replace

import pytest
import torch
from sklearn.metrics import f1_score
from support.generators import FIM
from support.tiny_models import save_random_model
from support.toy_code import WORDS
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from codefilter.filtering.loop import admit
from codefilter.generators.identity import identify
from codefilter.generators.loading import load_generator
from codefilter.judges.interface import JudgeConfig
from codefilter.judges.tokens import trainer
from codefilter.judges.tokens.checkpoints import latest_checkpoint
from codefilter.judges.tokens.judge import load
from codefilter.judges.tokens.model import control_tokenizer, prepare_model
from codefilter.judges.tokens.prompts import CONTROL_TOKENS
from codefilter.judges.tokens.trainer import Job, train_token_model
from codefilter.judges.tokens.validation import TaskResult, Validation
from codefilter.labeling.tables import Example, Label
from codefilter.params.schema import ModelParams, Policy, PromptParams, RuntimeParams, Thresholds, TrainParams
from codefilter.retrieval.chunks import Chunk
from codefilter.tasks.task import Task

SIGNS = {"pos": "self", "neg": "def", "neu": WORDS[0]}


def planted(seed):
    """A chunk is pos if it says `self` and neg if it says `def`. A task needs no context if its prefix says `Path`."""
    draws = random.Random(seed)
    needy = draws.random() < 0.7
    polarities = [*draws.choices(list(SIGNS) if needy else ["neg", "neu"], k=3), "pos" if needy else "neu"]
    draws.shuffle(polarities)
    texts = [" ".join(draws.sample([SIGNS[polarity], *draws.sample(WORDS, 3)], 4)) for polarity in polarities]
    prefix = f"{draws.choice(WORDS)} {draws.choice(WORDS) if needy else 'Path'} {draws.choice(WORDS)}\n"
    task = Task(str(seed), "repository", "train", "line", "a.py", prefix, draws.choice(WORDS), "\n")
    return Example(task, [Chunk("", 1, 1, text) for text in texts], [Label(polarity, 1.0) for polarity in polarities])


VALIDATION = list(map(planted, range(500, 509)))


def job_for(model, tmp_path, prompt=None, minutes=5, **train):
    prompt = PromptParams(**prompt or {})
    base = identify(ModelParams(model=str(model), precision="fp32"), prompt.mode, "auto", "")
    params = TrainParams(**{"learning_rate": 0.003, **train})
    return Job(base, prompt, params, RuntimeParams(checkpoint_minutes=minutes), tmp_path / "checkpoints")


@pytest.mark.parametrize("prompt", [{}, FIM])
@pytest.mark.slow
def test_it_learns_a_planted_rule(tmp_path, prompt):
    base = save_random_model(
        tmp_path / "starcoder", markers=("<fim_prefix>", "<fim_suffix>", "<fim_middle>"), initializer_range=0.02
    )
    job = job_for(base, tmp_path, prompt, batch_size=8, micro_batch_size=8, epochs=2)
    train_token_model(map(planted, range(400)), VALIDATION, job, tmp_path / "tokens")

    model = load_generator(job.base.model_copy(update={"model": str(tmp_path / "tokens")}), job.runtime)
    judge = load(JudgeConfig("tokens", tmp_path / "tokens", job.prompt, Policy(), job.base, model))
    unseen, labels, predicted, stopped = list(map(planted, range(1000, 1060))), [], [], []
    for example in unseen:
        retrieve = lambda _, example=example: example.candidates  # noqa: E731
        selection = admit(example.task.cursor, retrieve, judge, Policy(thresholds=Thresholds(more=0)), judge.renderer)
        labels += [label.polarity for label in example.labels]
        predicted += [decision.polarity for decision in selection.decisions]
        stopped.append(
            admit(example.task.cursor, retrieve, judge, Policy(), judge.renderer).outcome == "enough_at_start"
        )
    assert min(f1_score(labels, predicted, average=None)) >= 0.9
    assert f1_score([not example.having("pos") for example in unseen], stopped) >= 0.9


@pytest.mark.parametrize("method", ["full", "lora"])
@pytest.mark.parametrize(("spare_rows", "tied"), [(16, False), (0, True)])
def test_five_single_tokens_are_trained_and_the_same_after_reloading(tmp_path, monkeypatch, method, spare_rows, tied):
    base = save_random_model(tmp_path / "base", spare_rows=spare_rows, tie_word_embeddings=tied)
    job, before = (
        job_for(base, tmp_path, method=method, activation_tokens=0 if tied else 999),
        len(AutoTokenizer.from_pretrained(base)),
    )
    ids, in_memory = torch.tensor([[20, *range(before, before + 5)]]), []

    def logits(model):
        plain = model.eval().get_base_model() if method == "lora" and hasattr(model, "peft_config") else model.eval()
        plain.set_attn_implementation("eager")
        return plain(ids.to(plain.device)).logits.detach().cpu()

    def save(model, *others, real=trainer.save_model):
        in_memory.append(logits(model))
        real(model, *others)

    monkeypatch.setattr(trainer, "save_model", save)
    train_token_model(map(planted, range(8)), VALIDATION, job, tmp_path / "out")

    tokenizer, model = (
        AutoTokenizer.from_pretrained(tmp_path / "out"),
        AutoModelForCausalLM.from_pretrained(tmp_path / "out"),
    )
    assert [tokenizer.encode(token) for token in CONTROL_TOKENS] == [[before + number] for number in range(5)]
    assert model.get_input_embeddings().num_embeddings == before + max(spare_rows, 5)
    assert torch.allclose(logits(model), in_memory[0], atol=1e-3)
    untrained = prepare_model(job.base, control_tokenizer(job.base), TrainParams())
    for rows in ("get_input_embeddings", "get_output_embeddings"):
        moved = getattr(model, rows)().weight - getattr(untrained, rows)().weight
        assert moved[before : before + 5].abs().sum(1).count_nonzero() >= 2 + 3 * (
            tied or rows == "get_output_embeddings"
        )


@pytest.mark.parametrize("recipe", [{}, {"method": "lora", "tuned_layers": 1}])
def test_training_resumes_from_its_last_whole_checkpoint(tmp_path, fim_model, monkeypatch, recipe):
    examples = list(map(planted, range(8)))
    expected = train_token_model(
        examples, VALIDATION, job_for(fim_model, tmp_path / "whole", **recipe), tmp_path / "expected"
    )

    job, calls, real = job_for(fim_model, tmp_path, minutes=0, **recipe), [], trainer.joint_loss

    def loss(*arguments):
        calls.append(1)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(trainer, "joint_loss", loss)
    with pytest.raises(KeyboardInterrupt):
        train_token_model(examples, VALIDATION, job, tmp_path / "resumed")
    (job.checkpoints / "checkpoint-7").mkdir()  # A crash while saving leaves it so.
    assert latest_checkpoint(job.checkpoints).name == "checkpoint-5"
    resumed = train_token_model(examples, VALIDATION, job, tmp_path / "resumed")
    assert [entry["loss"] for entry in resumed["losses"]] == pytest.approx(
        [entry["loss"] for entry in expected["losses"]]
    )
    assert len(calls) == 12 + 6
    assert resumed["validations"] == list(map(pytest.approx, expected["validations"]))
    first, second = (AutoModelForCausalLM.from_pretrained(tmp_path / name) for name in ("expected", "resumed"))
    assert torch.allclose(first.lm_head.weight, second.lm_head.weight, atol=1e-5)


@pytest.mark.parametrize("method", ["full", "lora"])
def test_only_the_last_layers_are_tuned(tmp_path, fim_model, method):
    job = job_for(fim_model, tmp_path, method=method, tuned_layers=1, control_head="middle")
    train_token_model(VALIDATION, VALIDATION, job, tmp_path / "out")
    base, tuned = (AutoModelForCausalLM.from_pretrained(path).state_dict() for path in (fim_model, tmp_path / "out"))
    changed = {re.sub(r"\D", "", name) for name in base if not base[name].equal(tuned[name])}
    assert changed == {str(AutoConfig.from_pretrained(fim_model).num_hidden_layers - 1)}


def test_the_best_weights_are_saved_and_training_ends_when_validation_stops_improving(tmp_path, fim_model, monkeypatch):
    scripted, heads = iter([3.0, 1.0, 2.0, 1.5, 0.0]), []

    def judge_tasks(self, *_):
        heads.append(self._trainer.model.lm_head.weight.detach().cpu().clone())
        return [TaskResult(next(scripted), [])]

    monkeypatch.setattr(Validation, "_judge_tasks", judge_tasks)
    job = job_for(fim_model, tmp_path, minutes=0, validations=5)
    record = train_token_model(map(planted, range(10)), VALIDATION, job, tmp_path / "out")
    assert [entry["step"] for entry in record["validations"]] == [2, 4, 6, 8]
    assert (record["best_step"], record["steps"]) == (4, 8)
    assert latest_checkpoint(job.checkpoints).name == "checkpoint-7"  # From step 8, a resumed run would train on.
    saved = AutoModelForCausalLM.from_pretrained(tmp_path / "out").lm_head.weight
    assert [saved.equal(head) for head in heads] == [False, True, False, False]


def test_a_model_with_a_middle_head_stays_the_base_model_if_tuning_harms_it(tmp_path, copier):
    job = job_for(copier, tmp_path, control_head="middle", learning_rate=10)
    assert train_token_model(map(planted, range(8)), VALIDATION, job, tmp_path / "out")["best_step"] == 0
    base, saved = (AutoModelForCausalLM.from_pretrained(path).state_dict() for path in (copier, tmp_path / "out"))
    assert all(saved[name].equal(weight) for name, weight in base.items())


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", [{}, {"control_head": "middle", "tuned_layers": 1}])
@pytest.mark.parametrize("method", ["full", "lora"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.05)])
def test_training_on_a_gpu_follows_the_cpus_losses(tmp_path, fim_model, recipe, method, precision, tolerance):
    def losses(**placement):
        job = job_for(fim_model, tmp_path / placement["backend"], method=method, learning_rate=0.001, **recipe)
        job = replace(job, base=job.base.model_copy(update=placement))
        record = train_token_model(map(planted, range(8)), VALIDATION, job, tmp_path / placement["backend"] / "out")
        return [entry["loss"] for entry in record["losses"]] + [record["validations"][-1]["validation_loss"]]

    assert losses(backend="cuda", precision=precision) == pytest.approx(losses(backend="cpu"), rel=tolerance)
