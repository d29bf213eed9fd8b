"""The default generator, as users get it."""

import json

import pytest
from support.generators import plain_score
from support.workspaces import codefilter

from codefilter.generators.identity import identify
from codefilter.generators.loading import load_generator
from codefilter.generators.local.weights import load_model
from codefilter.generators.probes import answers_alike, probe
from codefilter.params.schema import GeneratorParams, PromptParams, RuntimeParams
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk

pytestmark = pytest.mark.slow

PREFIX, TARGET = (
    "from store import ledger\n\n\ndef close(day):\n    total = ledger.",
    "settle_accounts(day, strict=True)",
)
CHUNKS = ["def open(day):\n    total = ledger.settle_accounts(day, strict=True)", "GREEN = (0, 255, 0)"]


def test_the_answer_helps_and_the_command_needs_no_workspace(tmp_path):
    task = {"prefix": PREFIX, "target": TARGET, "chunks": [{"path": "other.py", "text": text} for text in CHUNKS]}
    (tmp_path / "tasks.jsonl").write_text(json.dumps(task))
    printed = codefilter("score", "tasks.jsonl", "--generator", GeneratorParams().model, "--json", cwd=tmp_path).stdout
    answer, unrelated = json.loads(printed)["chunks"]
    assert (answer["polarity"], answer["score"] > 0.5, abs(unrelated["score"]) < 0.15) == ("pos", True, True)


def test_packing_is_exact_and_probes_survive_bf16():
    identity = identify(GeneratorParams(precision="fp32"), "left_to_right", "cpu", "")
    renderer, generator = identity.renderer(PromptParams()), load_generator(identity, RuntimeParams(device="cpu"))
    pairs = renderer.pairs(
        renderer.frame(Cursor(PREFIX)), [[], *([Chunk.given("a.py", text)] for text in CHUNKS)], TARGET
    )
    plain = load_model(identity.folder(), "fp32")
    expected = [plain_score(plain, pair) for pair in pairs]
    assert generator.packed
    assert generator.score(pairs) == pytest.approx(expected, abs=0.001 * len(pairs[0].target))
    rounded = load_generator(identity.model_copy(update={"precision": "bf16"}), RuntimeParams(device="cpu"))
    assert rounded.packed
    assert answers_alike(probe(rounded), probe(generator))
