"""How the corpus stages grow with the corpus: processor time and peak memory, on generated repositories.

    python benchmarks/corpus_scale.py [growth] [many] [limits]

Each stage runs in a fresh process, with one worker. Its time leaves out imports, which would flatter the ratios.
Peak memory is read from /proc, so this needs Linux.
"""

import argparse
import importlib
import multiprocessing
import os
import random
import re
import resource
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from codefilter.corpus.resolve import resolve_corpus
from codefilter.corpus.sources import expand_specs, write_sources
from codefilter.errors import InputError
from codefilter.params.file import with_settings
from codefilter.params.schema import IngestParams, Params
from codefilter.repository.files import read_folder
from codefilter.runtime import telemetry
from codefilter.runtime.progress import console
from codefilter.workspace import Workspace

STAGES = ("resolve", "ingest", "dedup", "split", "leakage")
# With these, a generated corpus has about as many files and characters as the default one.
DEFAULT_REPOSITORIES, DEFAULT_FILES, DEFAULT_FUNCTIONS = 30, 26, 20
FORK_EVERY, BORROWER_EVERY = 15, 4
MAX_TIME_RATIO, MAX_MEMORY_RATIO, MAX_MEGABYTES = 12, 2, 8_000

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_STATEMENTS = (
    "    {c} = {call}({a}, {b})\n",
    "    {c} = [{call}({d}, {n}) for {d} in {a} if {d}.{e}]\n",
    "    if {a} is None or {b} > {n}:\n        raise ValueError('{d} needs {e}')\n",
    "    for {d} in {a}.{e}:\n        {b} += {call}({d}, {n})\n",
    "    {a}.{e} = {{'{d}': {b}, '{c}': {n}}}\n",
    "    # Keep the {d} of each {e}.\n    {b} = {a}.get('{d}', {n})\n",
)


@dataclass(frozen=True)
class Cost:
    seconds: float  # CPU time.
    megabytes: float  # Peak resident memory.


def generate_corpus(
    root: Path,
    repositories: int = DEFAULT_REPOSITORIES,
    files: int = DEFAULT_FILES,
    functions: int = DEFAULT_FUNCTIONS,
    seed: int = 0,
) -> Workspace:
    """Write repositories of valid Python under `root`, and a workspace whose `data/sources.yaml` lists them.

    Each has `files` modules of about `functions` functions, which call those of its other modules. Every 15th
    repository is an edited fork of the one before it, and every 4th holds a copy of one shared file.
    """
    shared = _repository(random.Random(f"{seed} shared"), 1, functions).popitem()[1]
    folders, texts = [], {}
    for number in range(1, repositories + 1):
        if number % FORK_EVERY:
            texts = _repository(random.Random(f"{seed} {number}"), files, functions)
        else:
            texts = {name: f"{text}\nEDITED = {number}\n" for name, text in texts.items()}
        borrowed = {} if number % BORROWER_EVERY else {"compat": shared}
        package = root / "repositories" / f"project{number}" / "app"
        package.mkdir(parents=True)
        for name, text in (texts | borrowed).items():
            (package / f"{name}.py").write_text(text, encoding="utf-8")
        folders.append(str(package.parent))
    workspace = Workspace(root / "workspace")
    write_sources(workspace.sources, expand_specs(folders, root))
    return workspace


def _repository(rng: random.Random, files: int, functions: int) -> dict[str, str]:
    words = ["_".join("".join(rng.choices(_SYLLABLES, k=2)) for _ in range(2)) for _ in range(40 + 10 * files)]
    modules = {
        f"{rng.choice(words)}{number}": [
            f"{rng.choice(words)}{index}" for index in range(rng.randint(functions // 2 + 1, functions * 3 // 2))
        ]
        for number in range(files)
    }
    texts = {}
    for module, names in modules.items():
        imported = {other: rng.choice(modules[other]) for other in rng.sample(list(modules), min(files, 4))}
        parts = [f"from app.{other} import {name}\n" for other, name in imported.items() if other != module]
        callees = list(imported.values())
        for name in names:
            a, b, c = rng.sample(words, 3)
            parts.append(f"\n\ndef {name}({a}, {b}):\n    {c} = None\n")
            for statement in rng.choices(_STATEMENTS, k=rng.randint(2, 7)):
                d, e = rng.choices(words, k=2)
                parts.append(statement.format(a=a, b=b, c=c, d=d, e=e, n=rng.randrange(100), call=rng.choice(callees)))
            parts.append(f"    return {c}\n")
        texts[module] = "".join(parts)
    return texts


def measure_stage(stage: str, workspace: Workspace, params: Params) -> Cost:
    """Run any stage in a fresh process. `resolve` is the sources' part of that stage, without the models'."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run_stage, stage, workspace, with_settings(params, ["runtime.workers=1"])).result()


def _run_stage(stage: str, workspace: Workspace, params: Params) -> Cost:
    telemetry.switch_off()
    console.quiet = True
    run = resolve_corpus if stage == "resolve" else importlib.import_module(f"codefilter.stages.{stage}").run
    if stage in ("leakage", "quality"):  # The gates import it lazily.
        importlib.import_module("great_expectations")
    if stage == "score":
        importlib.import_module("codefilter.generators.local.generator")
        importlib.import_module("transformers.models.llama.modeling_llama")
        importlib.import_module("transformers.models.auto.tokenization_auto")
    started = _cpu_seconds()
    run(workspace, params)
    seconds = _cpu_seconds() - started
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Cost(seconds, int(kilobytes) * 1024 / 1e6)


def measure_corpus(repositories: int, files: int, functions: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = generate_corpus(Path(scratch), repositories, files, functions)
        sizes = [path.stat().st_size for path in Path(scratch).rglob("*.py")]
        print(f"{repositories:,} repositories, {len(sizes):,} files, {sum(sizes) / 1e6:.1f} MB", flush=True)
        return {stage: measure_stage(stage, workspace, Params()) for stage in STAGES}


def growth() -> bool:
    small = measure_corpus(DEFAULT_REPOSITORIES, DEFAULT_FILES, DEFAULT_FUNCTIONS)
    large = measure_corpus(10 * DEFAULT_REPOSITORIES, DEFAULT_FILES, DEFAULT_FUNCTIONS)
    met = True
    for stage in STAGES:
        before, after = small[stage], large[stage]
        time_ratio, memory_ratio = after.seconds / before.seconds, after.megabytes / before.megabytes
        met &= time_ratio <= MAX_TIME_RATIO and memory_ratio <= MAX_MEMORY_RATIO
        print(
            f"  {stage:9}{before.seconds:7.3f} s ->{after.seconds:7.3f} s {time_ratio:5.1f}x"
            f"{before.megabytes:8.0f} MB ->{after.megabytes:5.0f} MB {memory_ratio:5.2f}x"
        )
    return met


def many() -> bool:
    costs = measure_corpus(6_000, files=5, functions=6)
    for stage, cost in costs.items():
        print(f"  {stage:9}{cost.seconds:7.1f} s{cost.megabytes:7.0f} MB")
    return all(cost.megabytes <= MAX_MEGABYTES for cost in costs.values())


def limits() -> bool:
    params = IngestParams()
    cases = {"one file of 5 GB": [5 * 10**9], "a repository of 5 GB": [params.max_file_bytes] * 5_000}
    met = True
    for case, sizes in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            _write_sparse(Path(scratch), sizes)
            started = _cpu_seconds()
            try:
                outcome = " ".join(dropped.reason for dropped in read_folder(Path(scratch), params)[1])
            except InputError as error:
                outcome = str(error).removeprefix(f"{scratch}: ")
            print(f"{case}: {1000 * (_cpu_seconds() - started):.0f} ms, {outcome[:100]}")
            met &= "more than" in outcome
    return met


def _cpu_seconds() -> float:
    """The CPU time of this process and of the git processes that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _write_sparse(folder: Path, sizes: Iterable[int]) -> None:
    for number, size in enumerate(sizes):
        (path := folder / f"module{number}.py").touch()
        os.truncate(path, size)


def main() -> None:
    parts = {part.__name__: part for part in (growth, many, limits)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="by default, all three")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(parts)}")
    if missed := [name for name in chosen if not parts[name]()]:
        raise SystemExit(f"Missed the targets of: {', '.join(missed)}")


if __name__ == "__main__":
    main()
