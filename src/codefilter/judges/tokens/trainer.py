"""Fine-tuning the control-token model with transformers' Trainer."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from codefilter.errors import CodeFilterError, InputError
from codefilter.generators.identity import ModelIdentity
from codefilter.judges.tokens.checkpoints import TimedCheckpoints, latest_checkpoint
from codefilter.judges.tokens.model import control_tokenizer, joint_loss, prepare_model, save_model
from codefilter.judges.tokens.samples import TrainingSegment, TrainingTask, generation_sample, polarity_sample
from codefilter.labeling.tables import Example
from codefilter.params.schema import PromptParams, RuntimeParams, TrainParams
from codefilter.prompt_formats import FORMATS
from codefilter.prompts.renderer import Renderer
from codefilter.prompts.tokenizer import PlainTokenizer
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
    """Two samples per task, rendered when they are needed."""

    def __init__(self, examples: Iterable[Example], tokenizer: Any, job: Job) -> None:
        plain = PlainTokenizer.from_transformers(tokenizer)
        self._renderer = Renderer(plain, FORMATS[job.base.format], job.prompt, job.base.context)
        self._tasks = [TrainingTask.of(example, self._renderer) for example in examples if example.labels]
        self._params = job.train

    def __len__(self) -> int:
        return 2 * len(self._tasks)

    def __getitem__(self, index: int) -> list[TrainingSegment]:
        task = self._tasks[index // 2]
        sample = polarity_sample(task, self._renderer, self._params) if index % 2 else []
        return sample or generation_sample(task, self._renderer, self._params)


def train_token_model(examples: Iterable[Example], job: Job, output: Path) -> dict[str, Any]:
    """Train in this process, save the model in `output`, and return the record of the run."""
    tokenizer = control_tokenizer(job.base)
    model = prepare_model(job.base, tokenizer, job.train)
    trainer = fit(model, Samples(examples, tokenizer, job), job)
    record = training_record(trainer)
    del trainer  # The optimizer's state is twice the model's size.
    model.zero_grad()
    save_model(model, tokenizer, job.base.precision, output)
    return record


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
    checkpoint = latest_checkpoint(job.checkpoints)
    if checkpoint and trainer.is_world_process_zero():
        say(f"Resuming from {checkpoint.name}.")
    trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
    return trainer


def require_whole_batches(params: TrainParams, processes: int) -> None:
    if params.batch_size % (at_once := params.micro_batch_size * processes):
        raise InputError(f"train.batch_size must be a multiple of {at_once}: micro_batch_size times the processes.")


def training_record(trainer: Any) -> dict[str, Any]:
    losses = [{"step": entry["step"], "loss": entry["loss"]} for entry in trainer.state.log_history if "loss" in entry]
    return {"samples": len(trainer.train_dataset), "steps": trainer.state.global_step, "losses": losses}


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

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        next(self._steps, None)
