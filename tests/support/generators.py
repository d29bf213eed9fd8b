"""Renderers and generators over the tiny models, and the plain computations that the fast ones must match."""

from functools import cache

import torch
from support.tiny_models import MARKERS, tiny_tokenizer

from codefilter.judges.tokens.prompts import CONTROL_TOKENS
from codefilter.params.schema import PromptParams
from codefilter.prompt_formats import FORMATS
from codefilter.prompts.renderer import Renderer
from codefilter.prompts.tokenizer import PlainTokenizer

FIM = {"mode": "fim", "placement": "after_suffix"}


@cache
def plain_tokenizer(markers=(*MARKERS, *CONTROL_TOKENS)):
    return PlainTokenizer.from_transformers(tiny_tokenizer(markers))


def make_renderer(**prompt):
    prompt_format = FORMATS["starcoder" if prompt.get("mode") == "fim" else "none"]
    return Renderer(plain_tokenizer(), prompt_format, PromptParams(**prompt), context=2048)


@torch.no_grad()
def plain_score(model, pair):
    rows = model(torch.tensor([pair.context + pair.target])).logits[0, len(pair.context) - 1 : -1].log_softmax(-1)
    return float(rows[range(len(pair.target)), pair.target].sum())


@torch.no_grad()
def plain_greedy(model, ids, count, ends):
    generated = []
    for _ in range(count):
        token = int(model(torch.tensor([ids + generated])).logits[0, -1].argmax())
        if token in ends:
            break
        generated.append(token)
    return generated
