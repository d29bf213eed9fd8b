"""Stage `sample`: the corpus in, completion tasks out."""

from collections import Counter

from codefilter.params.schema import SPLITS, Params
from codefilter.runtime.progress import say
from codefilter.tasks.sampling import sample_tasks
from codefilter.tasks.task import write_tasks
from codefilter.workspace import Workspace

EARLY_WARNING_SHARE = 0.25  # This is the strictest profile's limit. The warning comes before hours of scoring.


def run(workspace: Workspace, params: Params) -> None:
    counts, labelled = Counter[str](), Counter[str]()
    for repository, tasks in sample_tasks(workspace.corpus, params.sample, params.runtime.workers):
        write_tasks(workspace.tasks / f"{repository}.parquet", tasks)
        counts[tasks[0].split] += len(tasks)
        labelled[repository] = sum(task.labelled for task in tasks)
    say(f"Tasks: {', '.join(f'{counts[split]:,} {split}' for split in SPLITS)}.")
    [(largest, count)] = labelled.most_common(1)
    if (share := count / labelled.total()) > EARLY_WARNING_SHARE:
        say(f"{largest} has {share:.0%} of the tasks. The quality gate blocks more than quality.max_repository_share.")
    for split in SPLITS:
        if counts[split] < getattr(params.sample.tasks, split):
            say(f"The {split} repositories hold fewer tasks than sample.tasks.{split} asks for.")
