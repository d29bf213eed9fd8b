"""Validating while training: the best weights are kept, and training stops when they no longer improve."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from sklearn.metrics import average_precision_score
from transformers import Trainer, TrainerCallback

from codefilter.judges.tokens.model import LOSS_SCALE, joint_loss, segment_logits, segment_loss
from codefilter.judges.tokens.prompts import ControlPrompts
from codefilter.judges.tokens.samples import TrainingSegment, TrainingTask, generation_sample, target_sample
from codefilter.params.schema import TrainParams
from codefilter.prompts.renderer import Renderer
from codefilter.runtime.events import emit
from codefilter.runtime.progress import say, track
from codefilter.runtime.storage import replacing

BEST = "best.pt"
PATIENCE = 2  # Training stops after this many validations with no new best.


@dataclass(frozen=True)
class TaskResult:
    loss: float
    positives: list[tuple[bool, float]]  # Each chunk has whether it is pos, and the probability of that.


def read_best(checkpoints: Path) -> dict[str, Any]:
    """The tuned `weights` with the lowest validation loss, and their `step`."""
    return torch.load(checkpoints / BEST, weights_only=True, mmap=True)


class Validation(TrainerCallback):
    """Trainer's own evaluation would gather every logit, and could reload its best weights only from a checkpoint."""

    def __init__(
        self, trainer: Trainer, tasks: Sequence[TrainingTask], renderer: Renderer, params: TrainParams
    ) -> None:
        self._trainer, self._tasks, self._renderer, self._params = trainer, tasks, renderer, params
        self._checkpoints = Path(str(trainer.args.output_dir))

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # A model that needs no control tokens is usable as it is, so tuning must beat the base model's own weights.
        if self._params.control_head == "middle" and not state.global_step:
            self._validate(args, state, control)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        count, step = self._params.validations, state.global_step
        if step * count // state.max_steps > (step - 1) * count // state.max_steps:
            self._validate(args, state, control)

    def _validate(self, args: Any, state: Any, control: Any) -> None:
        results, step = self._judge_tasks(args.process_index, args.world_size), state.global_step
        figures = {"validation_loss": fmean(result.loss for result in results)}
        rows = [row for result in results for row in result.positives]
        if any(is_positive for is_positive, _ in rows):
            figures["average_precision"] = float(average_precision_score(*zip(*rows, strict=True)))
        state.log_history.append({"step": step, **figures})
        if state.is_world_process_zero:
            emit("curve", judge="tokens", point={"step": step, **figures})
            shown = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in figures.items())
            say(f"Step {step} of {state.max_steps}: {shown}.")

        losses = [entry["validation_loss"] for entry in state.log_history if "validation_loss" in entry]
        since_best = len(losses) - 1 - losses.index(min(losses))
        if not since_best:
            self._save_best(step)
        if since_best >= PATIENCE:
            # A run that resumed from this step would train on. From an earlier one, it stops here again.
            control.should_training_stop, control.should_save = True, False

    def _judge_tasks(self, rank: int, processes: int) -> list[TaskResult]:
        # Under ZeRO-3 a pass involves every process, so all make equally many, and the surplus is dropped.
        rounds, model = math.ceil(len(self._tasks) / processes), self._trainer.model_wrapped
        tasks: Iterable[TrainingTask] = (
            self._tasks[(rank + turn * processes) % len(self._tasks)] for turn in range(rounds)
        )
        assert model
        model.eval()
        shares = [[self._judge(model, task) for task in (tasks if rank else track(tasks, "Validating", rounds))]]
        model.train()
        if processes > 1:
            shares *= processes
            torch.distributed.all_gather_object(shares, shares[0])
        return [result for turn in zip(*shares, strict=True) for result in turn][: len(self._tasks)]

    @torch.no_grad()
    def _judge(self, model: Any, task: TrainingTask) -> TaskResult:
        params, device = self._params, self._trainer.args.device
        if params.control_head == "middle":
            return TaskResult(joint_loss(model, [target_sample(task, self._renderer, params)], device).item(), [])
        # Each chunk is judged alone, as the first one is in use: beside true positives, their number is a hint.
        prompts, weight = ControlPrompts(self._renderer, task.frame), params.control_weight
        alone = [
            TrainingSegment(prompts.for_polarity([], chunk), [prompts.polarities[label.polarity]], weight)
            for chunk, label in task.labelled
        ]
        segments = alone + generation_sample(task, self._renderer, params)
        logits = segment_logits(model, segments, device)
        probabilities = torch.cat(logits[: len(alone)])[:, list(prompts.polarities.values())].softmax(-1)[:, 0].tolist()
        labels = [label.polarity == "pos" for _, label in task.labelled]
        loss = segment_loss(segments, logits).item() / LOSS_SCALE
        return TaskResult(loss, list(zip(labels, probabilities, strict=True)))

    def _save_best(self, step: int) -> None:
        trainer = self._trainer
        weights = trainer.accelerator.get_state_dict(trainer.model_wrapped)  # Every process takes part.
        if trainer.is_world_process_zero():
            assert trainer.model
            tuned = {name: weights[name] for name, weight in trainer.model.named_parameters() if weight.requires_grad}
            with replacing(self._checkpoints / BEST) as draft:
                torch.save({"step": step, "weights": tuned}, draft)
