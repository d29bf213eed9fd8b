"""How the stages from `sample` to `quality` grow, on generated repositories and a tiny random model.

    python benchmarks/stage_scale.py [growth] [many]

`growth` compares the default corpus and tasks with ten times as many; `many` runs 6,000 repositories. Each stage
runs in a fresh process with one worker. Times are CPU seconds without imports; memory is the process's peak.
"""

import sys
import tempfile
from pathlib import Path

from corpus_scale import DEFAULT_FILES, DEFAULT_FUNCTIONS, DEFAULT_REPOSITORIES, Cost, generate_corpus, measure_stage
from corpus_scale import STAGES as CORPUS_STAGES
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from codefilter.generators.identity import identify
from codefilter.params.file import with_settings
from codefilter.params.schema import ModelParams, Params
from codefilter.runtime.storage import write_json

STAGES = ("sample", "retrieve", "score", "label", "quality")
ANY_LABELS = ["quality={min_class_examples: 0, min_answer_positive: 0}"]
ANY_LABELS += [f"quality.{name}={{min: 0, max: 1}}" for name in ("pos", "neg", "neu")]


def save_tiny_model(folder: Path, texts: list[str]) -> None:
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts, vocab_size=2000, special_tokens=["<|endoftext|>"], show_progress=False)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer, eos_token="<|endoftext|>").save_pretrained(folder)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    AutoModelForCausalLM.from_config(AutoConfig.for_model("llama", vocab_size=2000, **shape)).save_pretrained(folder)


def measure(repositories: int, files: int, functions: int, tasks: int, *settings: str) -> dict[str, Cost]:
    counts = f"sample.tasks={{train: {tasks // 2}, validation: {tasks // 5}, test: {3 * tasks // 10}}}"
    params = with_settings(Params(), [counts, *ANY_LABELS, *settings])
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        workspace = generate_corpus(root, repositories, files, functions)
        save_tiny_model(root / "model", [path.read_text() for path in (root / "repositories/project1").rglob("*.py")])
        identify(ModelParams(model=str(root / "model")), "left_to_right", "cpu", "").write(workspace.resolved_generator)
        write_json(workspace.resolved_retriever, params.retrieve.model_dump())
        for stage in CORPUS_STAGES:
            measure_stage(stage, workspace, params)
        print(f"{repositories:,} repositories, {tasks:,} tasks", flush=True)
        return {stage: measure_stage(stage, workspace, params) for stage in STAGES}


def growth() -> None:
    small, large = (
        measure(times * DEFAULT_REPOSITORIES, DEFAULT_FILES, DEFAULT_FUNCTIONS, times * 100) for times in (1, 10)
    )
    for stage in STAGES:
        time_ratio = large[stage].seconds / small[stage].seconds
        memory_ratio = large[stage].megabytes / small[stage].megabytes
        print(f"  {stage:9}{time_ratio:5.1f}x the time, {memory_ratio:.2f}x the memory")


def many() -> None:
    # The prompts are short, since `score` only has to feed the stages after it.
    short = ["prompt.in_file_tokens=8", "prompt.chunk_tokens=16"]
    for stage, cost in measure(6_000, 5, 6, 6_000, *short).items():
        print(f"  {stage:9}{cost.seconds:7.1f} s{cost.megabytes:7.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("growth", "many"):
        {"growth": growth, "many": many}[part]()
