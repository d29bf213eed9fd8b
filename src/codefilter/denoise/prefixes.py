"""What CI services, container tools and process managers put before each line. It hides repeats and indentation."""

import re

# Each pattern is compiled only if some lines hold its signature. They are applied in order, outermost first.
_PREFIXES = (
    # Buildkite's timestamps are escape sequences.
    ("\x1b_", r"\x1b_[^\x07]*\x07"),
    # `gh run view --log` puts the job and the step before the time, and spells colour codes out.
    ("Z ", r"^(?:[^\t]{0,200}\t[^\t]{0,200}\t)?\ufeff?\[?\d{4}-\d\d-\d\dT[\d:.]{8,18}Z\]?(?: \d\d[OE][ +]| |$)"),
    ("^[[", r"\^\[\[[\d;]*m"),
    # Docker Compose, foreman and concurrently name the process.
    (" | ", r"^[A-Za-z][\w.-]*[-_.]\d+ +\|(?: |$)"),
    (":", r"^\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d?\d:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M|Z|[+-]\d\d:?\d\d)?\]?(?: |$)"),
    # BuildKit gives the step and its seconds.
    ("#", r"^#\d+ \d+\.\d+(?: |$)"),
    # Ray and torchrun name the worker.
    ("pid=", r"^(?:\(\w+ pid=\d+[^)]{0,40}\)(?: |$))+"),
    ("[rank", r"^\[rank\d+\]: ?"),
    # Turborepo and pnpm name the package and its script.
    (": ", r"^[@\w/.-]+[: ](?:build|test|lint|dev|typecheck)[\w:-]*:(?: |$)"),
    # Python's logging, as mock uses it, wraps another tool's output.
    ("DEBUG", r"^DEBUG(?: \w+\.py:\d+: )?:?(?: |$)"),
)
_SAMPLE_LINES = 200
_MIN_SHARE = 0.05


def without_prefixes(views: list[str]) -> tuple[list[str], bool]:
    """The lines without the prefixes that many of them have, and whether there were any."""
    found = False
    for signature, pattern in _PREFIXES:
        sample = views[:: len(views) // _SAMPLE_LINES + 1]
        suspects = [view for view in sample if signature in view[:450]]
        if len(suspects) > _MIN_SHARE * len(sample):
            prefix = re.compile(pattern)
            if sum(map(bool, map(prefix.search, suspects))) > _MIN_SHARE * len(sample):
                views, found = [prefix.sub("", view) for view in views], True
    return views, found
