"""Stage `sample`: the corpus in, completion tasks out."""

from collections import Counter

from codefilter.params.schema import SPLITS, Params
from codefilter.progress import say
from codefilter.tasks.sampling import sample_tasks
from codefilter.tasks.task import write_tasks
from codefilter.workspace import Workspace


def run(workspace: Workspace, params: Params) -> None:
    counts = Counter[str]()
    for repository, tasks in sample_tasks(workspace.corpus, params.sample, params.runtime.workers):
        write_tasks(workspace.tasks / f"{repository}.parquet", tasks)
        counts[tasks[0].split] += len(tasks)
    say(f"Tasks: {', '.join(f'{counts[split]:,} {split}' for split in SPLITS)}.")
    for split in SPLITS:
        if counts[split] < getattr(params.sample.tasks, split):
            say(f"The {split} repositories hold fewer tasks than sample.tasks.{split} asks for.")
