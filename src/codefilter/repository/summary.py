"""Telling the user what was left out of a repository, what was masked, and which patterns match nothing."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from codefilter.repository.files import Dropped, SourceFile
from codefilter.repository.selection import UNCONFIGURED, UNSUPPORTED, printable
from codefilter.secrets.masking import SOURCE_MASK


@dataclass
class Tally:
    """Counts over any number of repositories."""

    files: Counter[str] = field(default_factory=Counter)  # These count what is left out, by reason.
    folders: Counter[str] = field(default_factory=Counter)
    languages: dict[str, Counter[str]] = field(default_factory=dict)  # Some reasons name a language.
    masked_files: int = 0
    masked_secrets: int = 0

    def add(self, files: Iterable[SourceFile], dropped: Iterable[Dropped]) -> None:
        masks = [count for file in files if (count := file.text.count(SOURCE_MASK))]
        self.masked_files += len(masks)
        self.masked_secrets += sum(masks)
        for entry in dropped:
            reason, _, detail = entry.reason.partition(": ")
            (self.folders if entry.path.endswith("/") else self.files)[reason] += 1
            if reason in (UNSUPPORTED, UNCONFIGURED):
                self.languages.setdefault(reason, Counter())[detail] += 1

    def __str__(self) -> str:
        files = ", ".join(
            f"{count:,} {reason}" + (f" ({_counted(self.languages[reason])})" if reason in self.languages else "")
            for reason, count in self.files.most_common()
        )
        folders = f"whole folders: {_counted(self.folders)}" if self.folders else ""
        line = f"Left out: {'; '.join(filter(None, (files, folders))) or 'nothing'}."
        if self.masked_secrets:
            line += f" Masked {_plural(self.masked_secrets, 'secret')} in {_plural(self.masked_files, 'file')}."
        return line


def summarize(files: Iterable[SourceFile], dropped: Iterable[Dropped]) -> str:
    """One line on what `read_folder` returned."""
    tally = Tally()
    tally.add(files, dropped)
    return str(tally)


def unmatched_warnings(unmatched: Iterable[Collection[str]]) -> list[str]:
    """A line for each pattern that matches nothing anywhere, given each repository's unmatched patterns."""
    lists = list(unmatched)
    return [
        f"The pattern {printable(pattern)} matches nothing in {'any' if len(lists) > 1 else 'the'} repository."
        for pattern in (lists[0] if lists else ())
        if all(pattern in others for others in lists)
    ]


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
