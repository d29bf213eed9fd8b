"""The languages that sources are written in, judged by their files' names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from codefilter.corpus.origins import open_source, source_error
from codefilter.corpus.sources import Source
from codefilter.errors import InputError
from codefilter.languages import LANGUAGES, PYTHON, language_family, language_of
from codefilter.params.schema import IngestParams
from codefilter.repository.selection import select_files
from codefilter.runtime.progress import say, track

MIN_SHARE = 0.05  # A family with less of a source's files is a few scripts beside its real code.
MAX_FETCHES = 10  # Only this many git and npm sources are fetched. The run reuses them.
MAX_MEMBERS = 1000  # Only this many of a data set's repositories are looked at.
UNLIMITED = 2**62


def find_languages(sources: Sequence[Source], params: IngestParams, cache: Path) -> list[str]:
    """The languages of each source, in the order of `LANGUAGES`. A source that cannot be read is left to the run."""
    everything = params.model_copy(update={"languages": list(LANGUAGES), "max_repository_bytes": UNLIMITED})
    found = {PYTHON.name for source in sources if source.kind == "wheel"}  # This needs no download.
    fetched = [source for source in sources if source.kind in ("git", "npm")][:MAX_FETCHES]
    surveyed = [source for source in sources if source.is_local] + fetched
    for source in track(surveyed, "Finding languages", len(surveyed)):
        try:
            repositories = islice(open_source(source, everything, cache), MAX_MEMBERS)
            found |= main_languages(path for one in repositories for path in select_files(one.listing, one.rules).paths)
        except InputError as error:
            say(f"Check ingest.languages, since a source could not be read. {source_error(source, error)}")
    return [name for name in LANGUAGES if name in found]


def main_languages(paths: Iterable[str]) -> set[str]:
    """The languages of these files, without the families that have few of them."""
    paths = list(paths)
    deciding = [path for path in paths if not path.endswith(".h")] or paths  # A header may be C's or C++'s.
    names = [language.name for path in deciding if (language := language_of(path))]
    families = Counter(map(language_family, names))
    return {name for name in set(names) if families[language_family(name)] >= MIN_SHARE * len(names)}
