"""Protects the lines that a task names or needs."""

import functools
from collections import defaultdict

from codefilter.denoise.log import NAMED, PASS, Log
from codefilter.denoise.task import Task, terms

# In an order to do something, a word on more than this share of the lines does not point at any of them.
_COMMON_SHARE = 0.3
_SHORTEST_PREFIX = 4


def keep_named(log: Log, task: Task, depth: list[int]) -> set[str]:
    """Keep lines that hold a subject of the task, with the tests nested under them. Return the subjects found."""
    subjects = {subject for sentence in task.sentences for subject in sentence.subjects}
    asked = {subject for sentence in task.request if sentence.is_inquiry for subject in sentence.subjects}
    phrases = {phrase for sentence in task.sentences for phrase in sentence.phrases}
    named = {index for phrase in phrases for index, view in enumerate(log.views) if phrase in view}
    holders = defaultdict(list)

    @functools.cache
    def subjects_in(term: str) -> set[str]:
        # `mail` also names `mailer`.
        return subjects & {term, *(term[:length] for length in range(_SHORTEST_PREFIX, min(len(term), 20)))}

    if subjects:
        for index, view in enumerate(log.views):
            for subject in set().union(*map(subjects_in, terms(view))):
                holders[subject].append(index)
    for subject, lines in holders.items():
        if subject in asked or len(lines) <= _COMMON_SHARE * len(log):
            named.update(lines)
    reached = 0
    for index in sorted(named):
        log.protect([index], NAMED)
        reached = max(reached, index + 1)
        while log.views[index] and reached < len(log) and depth[reached] > depth[index]:
            if log.marks[reached] == PASS:
                log.marks[reached] = NAMED
            reached += 1
    return set(holders)


def keep_timings(log: Log, task: Task) -> bool:
    """Keep the timings that the task needs. Return False if they cannot be told from the rest of the log."""
    times = log.milliseconds
    ranking = task.cues & {"fastest", "slowest"}
    about_time = [s for s in task.sentences if s.cues & {"timing", "fastest", "slowest"}]
    if all(s.phrases and not ranking for s in about_time):
        return True
    if not times:
        return False
    if not ranking or any("grouped" in sentence.cues for sentence in about_time):
        log.protect(times, NAMED)
        return True
    ordered = sorted(times.values())
    rank = min(task.ranked, len(ordered))
    if "fastest" in ranking:
        log.protect((index for index, time in times.items() if time <= ordered[rank - 1]), NAMED)
        # Jest prints no time for a test that took under a millisecond.
        log.protect((i for i, view in enumerate(log.views) if i not in times and view.lstrip()[:1] in "✓√"), NAMED)
    if "slowest" in ranking:
        log.protect((index for index, time in times.items() if time >= ordered[-rank] and time > 0), NAMED)
    return True
