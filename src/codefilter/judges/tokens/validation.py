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

from codefilter.judges.tokens.model import LOSS_SCALE, segment_logits, segment_loss
from codefilter.judges.tokens.prompts import PROMPTS
from codefilter.judges.tokens.samples import TrainingSegment, TrainingTask, generation_sample
from codefilter.judges.tokens.stacking import JudgedChunk, Stacking
from codefilter.params.schema import TrainParams
from codefilter.prompts.renderer import Renderer
from codefilter.runtime.progress import say, track
from codefilter.runtime.storage import replacing

BEST = "best.pt"
PATIENCE = 2  # Training stops after this many validations with no new best.


@dataclass(frozen=True)
class TaskResult:
    loss: float
    chunks: list[JudgedChunk]


def read_best(checkpoints: Path) -> dict[str, Any]:
    """The tuned `weights` with the lowest validation `loss`, their `step`, and the `stacking` that suits them."""
    return torch.load(checkpoints / BEST, weights_only=True, mmap=True)


class Validation(TrainerCallback):
    """Trainer's own evaluation would gather every logit, and could reload its best weights only from a checkpoint."""

    def __init__(
        self, trainer: Trainer, tasks: Sequence[TrainingTask], renderer: Renderer, params: TrainParams
    ) -> None:
        self._trainer, self._tasks, self._renderer, self._params = trainer, tasks, renderer, params
        self._checkpoints = Path(str(trainer.args.output_dir))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        count, step = self._params.validations, state.global_step
        if step * count // state.max_steps == (step - 1) * count // state.max_steps:
            return
        results = self._judge_tasks(args.process_index, args.world_size)
        loss, chunks = fmean(result.loss for result in results), [row for result in results for row in result.chunks]
        entry = {"step": step, "validation_loss": loss}
        if any(labels := [row.is_positive for row in chunks]):
            entry["average_precision"] = float(average_precision_score(labels, [row.probability for row in chunks]))
        state.log_history.append(entry)
        if state.is_world_process_zero:
            precision = f", average precision {entry['average_precision']:.2f}" if any(labels) else ""
            say(f"Step {step} of {state.max_steps}: validation loss {loss:.3f}{precision}.")

        losses = [logged["validation_loss"] for logged in state.log_history if "validation_loss" in logged]
        since_best = len(losses) - 1 - losses.index(min(losses))
        if not since_best:
            stacking = Stacking.fit(chunks) if self._params.use_retriever_score else Stacking()
            self._save_best({"step": step, "loss": loss, "stacking": stacking.as_json()})
        control.should_training_stop |= since_best >= PATIENCE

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
        """Each chunk is judged alone, as the first one is in use."""
        params, prompts = self._params, PROMPTS[self._params.judge_prompt](self._renderer, task.frame)
        alone = [
            TrainingSegment(
                prompts.for_polarity([], chunk), [prompts.polarities[label.polarity]], params.control_weight
            )
            for chunk, label in task.labelled
        ]
        segments = alone + generation_sample(task, self._renderer, params)
        logits = segment_logits(model, segments, self._trainer.args.device)
        positive = torch.cat(logits[: len(alone)])[:, list(prompts.polarities.values())].softmax(-1)[:, 0].tolist()
        chunks = [
            JudgedChunk(probability, chunk.score, label.polarity == "pos")
            for probability, (chunk, label) in zip(positive, task.labelled, strict=True)
        ]
        return TaskResult(segment_loss(segments, logits).item() / LOSS_SCALE, chunks)

    def _save_best(self, best: dict[str, Any]) -> None:
        trainer = self._trainer
        weights = trainer.accelerator.get_state_dict(trainer.model_wrapped)  # Every process takes part.
        if trainer.is_world_process_zero():
            assert trainer.model
            tuned = {name: weights[name] for name, weight in trainer.model.named_parameters() if weight.requires_grad}
            with replacing(self._checkpoints / BEST) as draft:
                torch.save({**best, "weights": tuned}, draft)
