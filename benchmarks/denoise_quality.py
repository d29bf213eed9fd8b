"""Compares ways to shorten a log: by characters and tokens removed, evidence lost, and a judge's own cost.

    python benchmarks/denoise_quality.py SET.tar.xz [--held-out] [--families NAME...] [--max-chars N] [--judge ...]

A set holds a folder for each case: `log.txt`, and `case.json` with `command`, `exit_code`, `task` and `must_keep`,
the strings that have to survive. Colour codes count on neither side.
"""

import argparse
import hashlib
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest
from tokenizers import Tokenizer

from codefilter.denoise import Denoised, Settings, denoise
from codefilter.denoise.log import strip_colour
from codefilter.denoise.settings import MODEL_JUDGES

RESAMPLES = 2_000


class Case(NamedTuple):
    name: str
    log: bytes
    command: str
    exit_code: int
    task: str
    must_keep: list[str]

    @property
    def family(self) -> str:
        """The tool or the collection that the log is from."""
        return self.name.partition("-")[0]

    @property
    def project(self) -> str:
        """Builds of one project, named `project-number`, are alike: they are resampled and held out together."""
        return re.sub(r"-\d+$", "", self.name)


def read_cases(archive: Path) -> list[Case]:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
        cases = []
        for path in sorted(Path(folder).glob("*/case.json")):
            fields = json.loads(path.read_bytes())
            log = path.with_name("log.txt").read_bytes()
            cases.append(Case(path.parent.name, log, *(fields[name] for name in Case._fields[2:])))
    return cases


def plain_text(data: bytes) -> str:
    return strip_colour(data.decode(errors="replace"))


def last_quarter(case: Case) -> Denoised:
    text = plain_text(case.log)
    return Denoised(text[len(text) * 3 // 4 :])


def judged_by(settings: Settings) -> Callable[[Case], Denoised]:
    return lambda case: denoise(
        case.log, task=case.task, command=case.command, exit_code=case.exit_code, settings=settings
    )


def share_removed(before: list[int], after: list[int], cases: list[Case]) -> str:
    """The share of the whole set, with a 95% bootstrap interval over projects."""
    _, project = np.unique([case.project for case in cases], return_inverse=True)
    old, new = np.bincount(project, before), np.bincount(project, after)
    draws = np.random.default_rng(0).integers(len(old), size=(RESAMPLES, len(old)))
    low, high = 100 * np.quantile(1 - new[draws].sum(1) / old[draws].sum(1), [0.025, 0.975])
    return f"{1 - new.sum() / old.sum():.1%} ({low:.0f}-{high:.0f})"


def compare(cases: list[Case], methods: dict[str, Callable[[Case], Denoised]], tokenizer: Tokenizer) -> None:
    def count_tokens(texts: list[str]) -> list[int]:
        return [len(tokenizer.encode_batch_fast([text])[0]) for text in texts]

    originals = [plain_text(case.log) for case in cases]
    characters, tokens = list(map(len, originals)), count_tokens(originals)
    print(f"{len(cases)} logs, {len({c.project for c in cases})} projects, {sum(characters):,} characters, ", end="")
    print(f"{sum(tokens):,} tokens, {sum(len(case.must_keep) for case in cases):,} evidence strings\n")
    print(
        "| Method | Characters removed | Tokens removed | Logs intact | Strings lost | Longest | Judge tokens "
        "| Judge time |"
    )
    print("|---" * 8 + "|")
    for name, method in methods.items():
        results = [method(case) for case in cases]
        texts = [plain_text(result.to_bytes()) for result in results]
        lost = [
            sum(strip_colour(evidence).strip() not in text for evidence in case.must_keep)
            for case, text in zip(cases, texts, strict=True)
        ]
        low, high = binomtest(lost.count(0), len(cases)).proportion_ci(method="wilson")
        cells = [
            name,
            share_removed(characters, list(map(len, texts)), cases),
            share_removed(tokens, tokens if texts == originals else count_tokens(texts), cases),
            f"{lost.count(0)}/{len(cases)} ({100 * low:.0f}-{high:.0%})",
            f"{sum(lost):,}",
            f"{max(map(len, texts)):,}",
            f"{sum(result.judge_tokens for result in results):,}",
            f"{sum(result.judge_seconds for result in results):.0f} s",
        ]
        print("|", " | ".join(cells), "|", flush=True)
        for case, result in zip(cases, results, strict=True):
            if result.problem:
                print(f"{case.name}: {result.problem}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--held-out", action="store_true", help="only the projects whose name hashes to 0 modulo 3")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these cases")
    parser.add_argument("--families", nargs="+", metavar="NAME", help="only the cases called NAME or NAME-...")
    parser.add_argument("--except-families", nargs="+", default=[], metavar="NAME", help="all other cases")
    parser.add_argument("--max-chars", type=int, default=0, help="also cut to this length")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--judge", choices=MODEL_JUDGES)
    parser.add_argument("--judge-url", default="")
    parser.add_argument("--judge-model", default="")
    parser.add_argument("--judge-timeout", type=float, default=Settings().judge_timeout)
    options = parser.parse_args()
    cases = [case for case in read_cases(options.archive) if not options.only or case.name in options.only]
    cases = [case for case in cases if case.family in (options.families or [case.family])]
    cases = [case for case in cases if case.family not in options.except_families]
    if options.held_out:
        cases = [case for case in cases if hashlib.sha256(case.project.encode()).digest()[0] % 3 == 0]
    if not cases:
        parser.error("no case is left")
    methods = {
        "Off": lambda case: Denoised(plain_text(case.log)),
        "The last quarter": last_quarter,
        "Rules alone": judged_by(Settings(judge="none")),
        "Rules and the local judge": judged_by(Settings()),
    }
    if limit := options.max_chars:
        methods[f"The last {limit:,}"] = lambda case: Denoised(plain_text(case.log)[-limit:])
        methods[f"With --max-chars {limit}"] = judged_by(Settings(max_chars=limit))
    if options.judge:
        settings = Settings(options.judge, options.judge_url, options.judge_model, options.judge_timeout)
        methods[f"Rules and {options.judge_model}"] = judged_by(settings.checked())
    with tempfile.TemporaryDirectory() as home:
        os.environ["CODEFILTER_HOME"] = home
        compare(cases, methods, Tokenizer.from_pretrained(options.tokenizer))


if __name__ == "__main__":
    main()
