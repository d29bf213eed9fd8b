"""How many made-up secrets are masked, how many lines of the default corpus are, and how fast.

    python benchmarks/secret_masking.py WHEELS [--peer FOLDER]

WHEELS is a folder for the default corpus, which pip fills. FOLDER is where `pip install --target` put
detect-secrets. A secret counts as found by codefilter if all of it is masked, and by the peer if it reports anything in
the text, read as either Python or YAML. The masked lines are printed, so that they can be checked.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from itertools import chain
from pathlib import Path

from scipy.stats import binomtest

from codefilter.secrets.masking import secret_spans

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from support.made_up_secrets import FORMS, VALUES, cases, is_hidden, written  # noqa: E402

WINDOW_CHARS = 10_000
PEER = """
import json, sys, time
sys.path.insert(0, sys.argv[1])
from detect_secrets.core.scan import scan_file
from detect_secrets.settings import default_settings
with default_settings() as settings:
    # No finding may be tried against its provider.
    settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
    paths, start = json.load(sys.stdin), time.process_time()
    counts = [len({secret.line_number for secret in scan_file(path)}) for path in paths]
    json.dump([counts, time.process_time() - start], sys.stdout)
"""


def default_corpus(folder: Path) -> list[str]:
    pins = re.findall(r"- (\S+==\S+)", (ROOT / "data/sources.yaml").read_text())
    if len(list(folder.glob("*.whl"))) != len(pins):
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, *pins], check=True)
    texts = []
    for path in sorted(folder.glob("*.whl")):
        with zipfile.ZipFile(path) as wheel:
            texts += [wheel.read(name).decode() for name in wheel.namelist() if name.endswith((".py", ".pyi"))]
    return texts


def run_peer(peer: Path, texts: list[str], extension: str) -> tuple[list[int], float]:
    """The number of lines that detect-secrets reports in each text, and its processor time."""
    with tempfile.TemporaryDirectory() as folder:
        names = [f"{number}.{extension}" for number in range(len(texts))]
        for name, text in zip(names, texts, strict=True):
            Path(folder, name).write_text(text, encoding="utf-8")
        command = [sys.executable, "-c", PEER, str(peer.resolve())]
        output = subprocess.check_output(command, input=json.dumps(names), text=True, cwd=folder)
    return tuple(json.loads(output))


def share(count: int, total: int, scale: int = 100, digits: int = 1) -> str:
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{scale * count / total:.{digits}f} ({scale * low:.{digits}f} to {scale * high:.{digits}f})"


def report_recall(count: int, seed: int, peer: Path | None) -> None:
    forms, kinds, texts, parts = zip(*cases(count, seed), strict=True)
    columns = [[is_hidden(text, hidden, secret_spans(text)) for text, hidden in zip(texts, parts, strict=True)]]
    if peer:
        as_python, as_yaml = (run_peer(peer, texts, extension)[0] for extension in ("py", "yaml"))
        columns.append([any(counts) for counts in zip(as_python, as_yaml, strict=True)])
    for title, labels in (("Form", forms), ("Value", kinds)):
        groups = defaultdict(list)
        for label, *found in zip(labels, *columns, strict=True):
            groups[label].append(found)
        print(f"\n| {title} | n | Found, % |" + (" detect-secrets, % |" if peer else ""))
        for label, rows in groups.items():
            shares = [share(sum(column), len(rows)) for column in zip(*rows, strict=True)]
            print(f"| {label} | {len(rows)} | {' | '.join(shares)} |")


def report_weakest_spellings(count: int, seed: int) -> None:
    """A form's average could hide one spelling that is often missed."""
    rng = random.Random(seed)
    found = {}
    for template in chain.from_iterable(FORMS.values()):
        samples = [written(template, rng.choice(list(VALUES.values()))(rng)) for _ in range(count)]
        found[template] = sum(is_hidden(text, parts, secret_spans(text)) for text, parts in samples)
    print(f"\nThe weakest of {len(found)} spellings, with {count} values each:")
    for template in sorted(found, key=found.__getitem__)[:5]:
        print(f"    {share(found[template], count)}%  {template!r}")


def processor_time(text: str) -> float:
    start = time.process_time()
    secret_spans(text)
    return time.process_time() - start


def report_corpus(texts: list[str], peer: Path | None) -> None:
    lines, megabytes = sum(text.count("\n") for text in texts), sum(map(len, texts)) / 1e6
    print(f"\nMasked in {len(texts)} files of {lines} lines:")
    masked = 0
    for text in texts:
        for row in sorted({text.count("\n", 0, start) for start, _ in secret_spans(text)}):
            print("   ", text.split("\n")[row].strip())
            masked += 1
    seconds = sum(map(processor_time, texts))
    print(f"codefilter: {masked} lines, {share(masked, lines, 10_000, 2)} in 10,000; {megabytes / seconds:.0f} MB/s")
    whole = "".join(texts)
    times = [
        processor_time(whole[start : start + WINDOW_CHARS]) * 1e3
        for start in range(0, len(whole) - WINDOW_CHARS, WINDOW_CHARS)
    ]
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"{len(times)} windows of {WINDOW_CHARS} characters: median {median:.3f} ms, 95th percentile {slow:.3f} ms")
    if peer:
        counts, peer_seconds = run_peer(peer, texts, "py")
        print(
            f"detect-secrets: {sum(counts)} lines, {share(sum(counts), lines, 10_000, 2)} in 10,000; "
            f"{peer_seconds / seconds:.0f} times codefilter's processor time"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheels", type=Path)
    parser.add_argument("--peer", type=Path, help="a folder that holds detect-secrets")
    parser.add_argument("--count", type=int, default=500, help="values for each form")
    parser.add_argument("--seed", type=int, default=100, help="the tests use the seeds below 100")
    arguments = parser.parse_args()
    report_recall(arguments.count, arguments.seed, arguments.peer)
    report_weakest_spellings(arguments.count, arguments.seed)
    report_corpus(default_corpus(arguments.wheels), arguments.peer)


if __name__ == "__main__":
    main()
