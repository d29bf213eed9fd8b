"""Fitting the middle head in closed form, from one forward pass over the labelled tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from codefilter.generators.identity import ModelIdentity
from codefilter.generators.loading import map_with_generator
from codefilter.judges.tokens.head import Calibrator, Head, Probe
from codefilter.judges.tokens.samples import TrainingTask
from codefilter.labeling.tables import positives_until_enough
from codefilter.params.schema import PromptParams, RuntimeParams
from codefilter.prompt_formats import FORMATS
from codefilter.prompts.renderer import Renderer
from codefilter.retrieval.chunks import Chunk
from codefilter.runtime.progress import say, track

DEPTHS = (0.4, 0.47, 0.53, 0.6, 0.67)  # The layers at these shares of the model's depth are tried.
FOLDS = 5
RIDGE_PER_FEATURE = 1.5  # Labels are noisy and features many, so the penalty is heavy.
CALIBRATION_PENALTY = 0.5  # It keeps the weights finite when a few labels can be separated perfectly.


@dataclass(frozen=True)
class Row:
    states_LD: np.ndarray
    label: bool
    score: float = 0.0


@dataclass(frozen=True)
class TaskRows:
    layers: list[int]
    pos: list[Row]
    neg: list[Row]
    more: list[Row]


def train_head(
    tasks: Sequence[TrainingTask],
    model: ModelIdentity,
    prompt: PromptParams,
    enough_gain: float,
    runtime: RuntimeParams,
) -> tuple[Head, dict[str, Any]]:
    """The head on the layer that ranks held-out positives best, and the record of that choice."""
    read = map_with_generator(partial(_task_rows, model, prompt, enough_gain), tasks, model, runtime)
    rows = list(track(read, "Reading the labelled chunks", len(tasks)))
    layers, labels = rows[0].layers, [row.label for task in rows for row in task.pos]
    fits = [fit_probe([task.pos for task in rows], place) for place in range(len(layers))]
    precisions = [float(average_precision_score(labels, held_out)) if any(labels) else 0.0 for _, held_out in fits]
    place = int(np.argmax(precisions))
    precision, chance = precisions[place], np.mean(labels)
    say(f"The head reads layer {layers[place]}. Average precision: {precision:.2f}, where chance is {chance:.2f}.")
    neg, more = (fit_probe([getattr(task, name) for task in rows], place)[0] for name in ("neg", "more"))
    record = {"layer": layers[place], "average_precision": dict(zip(map(str, layers), precisions, strict=True))}
    return Head(layer=layers[place], pos=fits[place][0], neg=neg, more=more), record


def fit_probe(tasks: Sequence[Sequence[Row]], place: int) -> tuple[Probe, np.ndarray]:
    """A ridge regression on the states at `place`, and each row's output from a fit that left its task out.

    It is calibrated on those outputs, since it is too sure of the rows that it was fitted on.
    """
    rows = [row for task in tasks for row in task]
    if not rows:
        return Probe(weights=[], alone=Calibrator(), with_score=Calibrator()), np.empty(0)
    states, labels = (
        np.array([row.states_LD[place] for row in rows], float),
        np.array([row.label for row in rows], float),
    )
    folds = np.array([number % FOLDS for number, task in enumerate(tasks) for _ in task])
    mean, scale = states.mean(0), np.maximum(states.std(0), 1e-6)
    features, centred = (states - mean) / scale, labels - labels.mean()

    def weights_from(chosen: np.ndarray) -> np.ndarray:
        # A fold's own intercept would be lower the more positives it left out, and so rank them down.
        ridge = Ridge(RIDGE_PER_FEATURE * len(mean), fit_intercept=False)
        return ridge.fit(features[chosen], centred[chosen]).coef_ if chosen.any() else np.zeros(len(mean))

    held_out = np.empty(len(rows))
    for fold in np.unique(folds):
        held_out[folds == fold] = features[folds == fold] @ weights_from(folds != fold)
    weights = weights_from(np.ones(len(rows), bool)) / scale
    outputs, scores = held_out + mean @ weights, np.array([row.score for row in rows])
    alone, with_score = (_calibrate(outputs, given, labels) for given in (np.zeros(len(rows)), scores))
    return Probe(weights=weights.tolist(), alone=alone, with_score=with_score), held_out


def _calibrate(outputs: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> Calibrator:
    inputs = np.column_stack([outputs, scores])
    mean, scale = inputs.mean(0), np.maximum(inputs.std(0), 1e-6)
    inputs = np.column_stack([(inputs - mean) / scale, np.ones(len(labels))])

    def loss(weights: np.ndarray) -> float:
        logits = inputs @ weights
        return (np.logaddexp(0, logits) - labels * logits).sum() + CALIBRATION_PENALTY * weights @ weights

    # Noise in a small sample must not turn the probe upside down.
    *weights, offset = minimize(loss, np.zeros(3), bounds=[(0, None), (None, None), (None, None)]).x
    slope, score_weight = np.where(scale > 1e-6, weights / scale, 0)
    return Calibrator(slope=slope, score_weight=score_weight, offset=offset - mean @ [slope, score_weight])


def _task_rows(
    identity: ModelIdentity, prompt: PromptParams, enough_gain: float, model: Any, task: TrainingTask
) -> TaskRows:
    renderer = Renderer(model.tokenizer, FORMATS[identity.format], prompt, identity.context)
    labels = [label for _, label in task.labelled]
    accepted: tuple[Chunk, ...] = ()
    needs_more = {accepted: any(label.polarity == "pos" for label in labels)}
    for index, is_needed in positives_until_enough(labels, enough_gain):
        accepted += (task.labelled[index][0],)
        needs_more[accepted] = is_needed
    contexts = list(dict.fromkeys([*needs_more, *((chunk,) for chunk, _ in task.labelled)]))
    layers = sorted({max(round(depth * len(model.layers)), 1) for depth in DEPTHS})
    prompts = [renderer.ids(task.frame, renderer.within_budget(chunks)) for chunks in contexts]
    states = dict(zip(contexts, model.states(prompts, layers), strict=True))
    polarities = [(states[chunk,], label.polarity, chunk.score) for chunk, label in task.labelled]
    return TaskRows(
        layers,
        pos=[Row(state, polarity == "pos", score) for state, polarity, score in polarities],
        neg=[Row(state, polarity == "neg", score) for state, polarity, score in polarities if polarity != "pos"],
        more=[Row(states[chunks], is_needed) for chunks, is_needed in needs_more.items()],
    )
