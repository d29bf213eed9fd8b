"""The denoiser's speed, as ratios within one run: start-up against bare Python, and time per byte as a log grows.

    python benchmarks/denoise_speed.py [--megabytes 10 100] [--against OTHER_CHECKOUT/src]

With `--against`, it compares this version's processor time with another's instead.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

DENOISE = [sys.executable, "-m", "codefilter", "denoise", "--task", "Why do the tests fail?", "--exit-code", "1"]
PAIRS = 21


def build_line(n: int) -> str:
    if n % 500 == 499:
        return f"src/part{n}.c:{n % 90}:3: error: 'total_{n}' undeclared\n"
    if n % 5 == 4:
        return f"src/part{n}.c:{n % 90}:7: warning: unused variable 'spare' [-Wunused-variable]\n"
    return f"[{n}/9999999] Building C object src/CMakeFiles/shop.dir/part{n}.c.o\n"


SHAPES: dict[str, Callable[[int], str]] = {
    "Test run": lambda n: f"tests/test_m{n // 50}.py::test_case_{n} {'PASSED' if n % 500 else 'FAILED'}      [ 50%]\n",
    "Build": build_line,
    "One line of text": lambda n: f"item {n} is stored under its own key and was read back, ",
    "One line of progress bars": lambda n: f"\r{n % 100:3}%|#########         | {n}/9999999 [00:01<00:02, 180.74it/s]",
}


def write_log(path: Path, shape: str, size: int) -> None:
    with path.open("wb") as file:
        for n in itertools.count():
            size -= file.write(SHAPES[shape](n).encode())
            if size <= 0:
                return


def measure(command: list[str], log: Path, source: Path | None = None) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak megabytes. `source` is where to import the package from."""
    environment = {**os.environ, "PYTHONPATH": str(source)} if source else None
    with log.open("rb") as stdin:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def report_start_up(log: Path) -> None:
    print(f"| 100 KB log | Median ratio to `python -c pass` (quartiles), {PAIRS} pairs | Bare Python |\n|---|---|---|")
    for shape in SHAPES:
        write_log(log, shape, 100_000)
        measure(DENOISE, log)
        pairs = [(measure(DENOISE, log)[0], measure([sys.executable, "-c", "pass"], log)[0]) for _ in range(PAIRS)]
        low, median, high = statistics.quantiles(denoiser / bare for denoiser, bare in pairs)
        bare = statistics.median(bare for _, bare in pairs)
        print(f"| {shape} | {median:.1f} ({low:.1f}-{high:.1f}) | {1000 * bare:.0f} ms |", flush=True)


def report_growth(log: Path, small: int, large: int) -> None:
    print(f"\n| Log | {small} MB | {large} MB | Ratio of time per byte | Peak memory |\n|---|---|---|---|---|")
    for shape in SHAPES:
        seconds = []
        for megabytes in (small, large):
            write_log(log, shape, megabytes * 10**6)
            _, cpu_seconds, peak = measure(DENOISE, log)
            seconds.append(cpu_seconds)
        ratio = seconds[1] / large / (seconds[0] / small)
        print(f"| {shape} | {seconds[0]:.1f} s | {seconds[1]:.1f} s | {ratio:.2f} | {peak:,.0f} MB |", flush=True)


def report_against(log: Path, other: Path, megabytes: int) -> None:
    print(f"| Log | 100 KB: median ratio (quartiles), {PAIRS} pairs | {megabytes} MB: ratio | Time | Peak memory |")
    print("|---" * 5 + "|")
    for shape in SHAPES:
        write_log(log, shape, 100_000)
        # The first pair compiles both versions.
        ratios = [measure(DENOISE, log)[1] / measure(DENOISE, log, other)[1] for _ in range(PAIRS + 1)][1:]
        low, median, high = statistics.quantiles(ratios)
        write_log(log, shape, megabytes * 10**6)
        (_, seconds, peak), (_, other_seconds, other_peak) = measure(DENOISE, log), measure(DENOISE, log, other)
        cells = [
            f"{median:.2f} ({low:.2f}-{high:.2f})",
            f"{seconds / other_seconds:.2f}",
            f"{seconds:.1f} s against {other_seconds:.1f}",
            f"{peak:,.0f} MB against {other_peak:,.0f}",
        ]
        print(f"| {shape} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", nargs=2, type=int, default=[10, 100], metavar=("SMALL", "LARGE"))
    parser.add_argument("--against", type=Path, metavar="SRC", help="the `src` folder of another version")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CODEFILTER_HOME"] = folder
        # Users' modules are compiled once, when they are installed.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        if options.against:
            report_against(Path(folder, "log"), options.against, options.megabytes[1])
            return
        report_start_up(Path(folder, "log"))
        report_growth(Path(folder, "log"), *options.megabytes)


if __name__ == "__main__":
    main()
