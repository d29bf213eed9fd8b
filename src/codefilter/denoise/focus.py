"""Protects the lines that a task names or needs."""

import functools
from collections import defaultdict

from codefilter.denoise.log import Log, Mark
from codefilter.denoise.task import Task, terms

# Unless the task is a question, a word on more than this share of the lines does not point at any of them.
_MAX_LINE_SHARE = 0.3
_MIN_PREFIX_CHARS = 4


def keep_named(log: Log, task: Task, depth: list[int]) -> set[str]:
    """Keep lines that hold a subject of the task, with the tests nested under them. Return the subjects found."""
    subjects = {subject for sentence in task.sentences for subject in sentence.subjects}
    asked = {subject for sentence in task.request if sentence.is_inquiry for subject in sentence.subjects}
    phrases = {phrase for sentence in task.sentences for phrase in sentence.phrases}
    named = {index for phrase in phrases for index, view in enumerate(log.views) if phrase in view}
    lines_by_subject = defaultdict(list)

    @functools.cache
    def subjects_in(term: str) -> set[str]:
        # `mail` also names `mailer`.
        return subjects & {term, *(term[:length] for length in range(_MIN_PREFIX_CHARS, min(len(term), 20)))}

    if subjects:
        for index, view in enumerate(log.views):
            for subject in set().union(*map(subjects_in, terms(view))):
                lines_by_subject[subject].append(index)
    for subject, lines in lines_by_subject.items():
        if subject in asked or len(lines) <= _MAX_LINE_SHARE * len(log):
            named.update(lines)
    reached = 0
    for index in sorted(named):
        log.protect([index], Mark.NAMED)
        reached = max(reached, index + 1)
        while log.views[index] and reached < len(log) and depth[reached] > depth[index]:
            if log.marks[reached] == Mark.PASS:
                log.marks[reached] = Mark.NAMED
            reached += 1
    return set(lines_by_subject)


def keep_timings(log: Log, task: Task) -> bool:
    """Keep the timings that the task needs. Return False if they cannot be told from the rest of the log."""
    times = log.milliseconds
    ranking = task.cues & {"fastest", "slowest"}
    about_time = [sentence for sentence in task.sentences if sentence.cues & {"timing", "fastest", "slowest"}]
    if all(sentence.phrases and not ranking for sentence in about_time):
        return True
    if not times:
        return False
    if not ranking or any("grouped" in sentence.cues for sentence in about_time):
        log.protect(times, Mark.NAMED)
        return True
    ordered = sorted(times.values())
    rank = min(task.top_k, len(ordered))
    if "fastest" in ranking:
        log.protect((index for index, time in times.items() if time <= ordered[rank - 1]), Mark.NAMED)
        # Jest prints no time for a test that took under a millisecond.
        passed = (index for index, view in enumerate(log.views) if view.lstrip()[:1] in "✓√")
        log.protect((index for index in passed if index not in times), Mark.NAMED)
    if "slowest" in ranking:
        log.protect((index for index, time in times.items() if time >= ordered[-rank] and time > 0), Mark.NAMED)
    return True
