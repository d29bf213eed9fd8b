"""`codefilter score` beside a plain transformers loop, each as a whole process on every core, on a repository's tasks.

    python benchmarks/score_command.py REPOSITORY [--tasks 30] [--precision fp32]

The loop is given the token ids, and runs the model once for each prompt. The command runs outside any workspace, so it
has no cache. Times are wall seconds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from codefilter import Filter
from codefilter.api.settings import generator_for
from codefilter.evaluation.suites import repository_suite
from codefilter.params.schema import Params
from codefilter.retrieval.chunks import Chunk

LOOP = """
import json, sys, torch
from transformers import AutoModelForCausalLM

dtype = {"fp32": torch.float32, "bf16": torch.bfloat16}[sys.argv[2]]
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=dtype)
with torch.inference_mode():
    for context, target in json.load(open("pairs.json")):
        logits = model(torch.tensor([context + target[:-1]])).logits[0, -len(target):].float()
        print(-torch.nn.functional.cross_entropy(logits, torch.tensor(target), reduction="sum").item())
"""


def timed(folder: str, *arguments: str) -> tuple[float, list]:
    started = time.perf_counter()
    output = subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True).stdout
    return time.perf_counter() - started, [json.loads(line) for line in output.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--tasks", type=int, default=30)
    parser.add_argument("--precision", default="fp32", choices=("fp32", "bf16"))
    options = parser.parse_args()
    starter, setting = Filter.load("starter"), f"generator.precision={options.precision}"
    identity = generator_for(starter.bundle, None, [setting])
    renderer, records, pairs = identity.renderer(Params().prompt), [], []
    params = starter.params.model_copy(update={"sample": starter.bundle.provenance.params.sample})
    for example in repository_suite(options.repository.resolve(), starter.bundle, params, options.tasks).examples:
        cursor, target = example.task.cursor, example.task.target
        chunks = [{"path": chunk.path, "text": chunk.text} for chunk in example.candidates]
        records.append(
            {"prefix": cursor.prefix, "suffix": cursor.suffix, "path": cursor.path, "target": target, "chunks": chunks}
        )
        contexts = [[], *([Chunk.given(**chunk)] for chunk in chunks)]
        pairs += renderer.pairs(renderer.frame(cursor), contexts, target)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tasks.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        Path(folder, "pairs.json").write_text(json.dumps([(pair.context, pair.target) for pair in pairs]))
        peer, expected = timed(folder, "-c", LOOP, str(identity.folder(with_weights=True)), options.precision)
        seconds, results = timed(folder, "-m", "codefilter", "score", "tasks.jsonl", "--json", "--set", setting)
    scores = [
        score for task in results for score in (task["baseline"], *(row["log_likelihood"] for row in task["chunks"]))
    ]
    gap = max(abs(ours - its) / len(pair.target) for ours, its, pair in zip(scores, expected, pairs, strict=True))
    print(
        f"{len(records)} tasks, {len(pairs)} prompts, {options.precision}: {seconds:.1f} s, the loop {peer:.1f} s, "
        f"{peer / seconds:.2f}x; within {gap:.2g} nats a token"
    )


if __name__ == "__main__":
    main()
