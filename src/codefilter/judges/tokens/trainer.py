"""Fine-tuning the control-token model with transformers' Trainer."""

import gc
import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nsmallest
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from codefilter.errors import CodeFilterError, InputError
from codefilter.generators.identity import ModelIdentity
from codefilter.judges.tokens.checkpoints import TimedCheckpoints, latest_checkpoint
from codefilter.judges.tokens.model import control_tokenizer, joint_loss, prepare_model, save_model
from codefilter.judges.tokens.samples import (
    TrainingSegment,
    TrainingTask,
    generation_sample,
    polarity_sample,
    target_sample,
)
from codefilter.judges.tokens.validation import Validation, read_best
from codefilter.labeling.tables import Example
from codefilter.params.schema import PromptParams, RuntimeParams, TrainParams
from codefilter.prompt_formats import FORMATS
from codefilter.prompts.renderer import Renderer
from codefilter.prompts.tokenizer import PlainTokenizer
from codefilter.runtime.events import emit
from codefilter.runtime.progress import say, track

LOSS_POINTS = 100


@dataclass(frozen=True)
class Job:
    base: ModelIdentity
    prompt: PromptParams
    train: TrainParams
    runtime: RuntimeParams
    checkpoints: Path  # No other job may share it: training resumes from whatever lies there.


class Samples(torch.utils.data.Dataset):
    """The training tasks' samples, rendered when they are needed, and the tasks to validate on."""

    def __init__(self, examples: Iterable[Example], validation: Iterable[Example], tokenizer: Any, job: Job) -> None:
        plain, self._params = PlainTokenizer.from_transformers(tokenizer), job.train
        self.renderer = Renderer(plain, FORMATS[job.base.format], job.prompt, job.base.context)
        self._tasks = [TrainingTask.of(example, self.renderer) for example in examples if example.labels]
        self._kinds = [generation_sample, polarity_sample] if job.train.control_head == "output" else [target_sample]
        # A task's id is a hash, so the lowest are a fair draw from all repositories.
        labelled = (example for example in validation if example.labels)
        drawn = nsmallest(job.train.validation_tasks, labelled, key=lambda example: example.task.id)
        self.validation = [TrainingTask.of(example, self.renderer) for example in drawn]
        if not self.validation:
            raise InputError("No validation task has a labelled candidate. Raise sample.tasks.validation.")

    def __len__(self) -> int:
        return len(self._kinds) * len(self._tasks)

    def __getitem__(self, index: int) -> list[TrainingSegment]:
        number, kind = divmod(index, len(self._kinds))
        arguments = self._tasks[number], self.renderer, self._params
        return self._kinds[kind](*arguments) or generation_sample(*arguments)


def train_token_model(
    examples: Iterable[Example], validation: Iterable[Example], job: Job, output: Path
) -> dict[str, Any]:
    """Train in this process, save the model in `output`, and return the record of the run."""
    tokenizer = control_tokenizer(job.base, job.train.control_head)
    model = prepare_model(job.base, tokenizer, job.train)
    record = training_record(fit(model, Samples(examples, validation, tokenizer, job), job))
    gc.collect()  # The trainer is in a reference cycle, and its optimizer's state is twice the model's size.
    model.zero_grad()
    return record | save_best(model, tokenizer, job, output)


def save_best(model: Any, tokenizer: Any, job: Job, output: Path) -> dict[str, Any]:
    """Give `model` the weights that validated best, save it, and return what the record says of them."""
    best = read_best(job.checkpoints)
    model.load_state_dict(best["weights"], strict=False)  # They are only those that were tuned.
    save_model(model, tokenizer, job.base.precision, output)
    return {"best_step": best["step"]}


def fit(model: Any, samples: Samples, job: Job, processes: int = 1, **distributed: Any) -> Trainer:
    """`distributed` holds further `TrainingArguments`, for one of several `processes`."""
    params = job.train
    require_whole_batches(params, processes)
    steps = math.ceil(len(samples) / params.batch_size) * params.epochs
    arguments = TrainingArguments(
        output_dir=str(job.checkpoints),
        num_train_epochs=params.epochs,
        learning_rate=params.learning_rate,
        warmup_steps=math.ceil(params.warmup * steps),
        per_device_train_batch_size=params.micro_batch_size,
        gradient_accumulation_steps=params.batch_size // (params.micro_batch_size * processes),
        bf16=job.base.precision == "bf16",
        use_cpu=job.base.backend == "cpu",
        seed=params.seed,
        logging_steps=math.ceil(steps / LOSS_POINTS),
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        **distributed,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # Several GPUs are DeepSpeed's to use; DataParallel would split a pack.
    callbacks = [TimedCheckpoints(job.runtime.checkpoint_minutes), _Progress()]
    trainer = _JointTrainer(model, arguments, _Microbatch.collate, samples, callbacks=callbacks)
    trainer.model_accepts_loss_kwargs = False  # Then it averages the loss over accumulated steps.
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(Validation(trainer, samples.validation, samples.renderer, params))
    checkpoint = latest_checkpoint(job.checkpoints)
    if checkpoint and trainer.is_world_process_zero():
        say(f"Resuming from {checkpoint.name}.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting `save_embedding_layers`")  # PEFT says so at every checkpoint.
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
    return trainer


def require_whole_batches(params: TrainParams, processes: int) -> None:
    if params.batch_size % (at_once := params.micro_batch_size * processes):
        raise InputError(f"train.batch_size must be a multiple of {at_once}: micro_batch_size times the processes.")


def training_record(trainer: Any) -> dict[str, Any]:
    losses = [{"step": entry["step"], "loss": entry["loss"]} for entry in trainer.state.log_history if "loss" in entry]
    validations = [entry for entry in trainer.state.log_history if "validation_loss" in entry]
    samples, steps = len(trainer.train_dataset), trainer.state.global_step
    return {"samples": samples, "steps": steps, "losses": losses, "validations": validations}


@dataclass(frozen=True)
class _Microbatch:
    """Opaque to the Trainer, which would otherwise walk through every token in search of tensors."""

    samples: list[list[TrainingSegment]]

    @classmethod
    def collate(cls, samples: list[list[TrainingSegment]]) -> dict[str, "_Microbatch"]:
        return {"batch": cls(samples)}


class _JointTrainer(Trainer):
    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> torch.Tensor:
        loss = joint_loss(model, inputs["batch"].samples, self.args.device)
        if not loss.isfinite():
            raise CodeFilterError("The training loss is no longer finite. Lower train.learning_rate.")
        return loss


class _Progress(TrainerCallback):
    _steps: Iterator[int] = iter(())

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            left = state.max_steps - state.global_step
            self._steps = track(range(left), "Training", left)
            next(self._steps, None)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if state.is_world_process_zero and "loss" in logs:
            emit("curve", judge="tokens", point={"step": state.global_step, "loss": logs["loss"]})

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        next(self._steps, None)
