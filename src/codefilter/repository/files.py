"""Turning a repository's bytes into source text, without what no person wrote, and with secrets masked."""

import hashlib
import io
import re
import tokenize
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codefilter.errors import InputError
from codefilter.languages import PYTHON, Language, language_of, normalize_newlines
from codefilter.params.schema import IngestParams
from codefilter.repository.selection import Dropped, printable, select_files
from codefilter.repository.working_copy import folder_rules, list_folder
from codefilter.secrets.masking import mask_source

HEADER_LINES = 25  # A licence may stand above a generator's notice.
MAX_MEAN_LINE_LENGTH = 200  # Above it, a file is minified or a table of data.

# A notice speaks of the file itself. Prose about other generated things, and a generator's template, are no notices.
_AUTO = r"(?:auto(?:matically)?[- ]?|machine[- ])"
_NOTICE = (
    rf"@generated|(?:(?:code|file) {_AUTO}?|{_AUTO})generated (?:automatically|by|from|with|code|file)\b"
    r"|generated (?:automatically|code\W*$|(?:by|from|with) (?:(?!(?:the|an?|our|each) )|.*\b(?:compiler|generator)\b))"
    r"|auto-?generated\W*$|do not (?:edit|modify)(?! th[eo]).{0,80}generated"
    r"|.{0,80}generated.{0,80}do not (?:edit|modify)(?! (?:them|these|those))"
)
_GENERATED_NOTICE = re.compile(
    rf"""^[ \t]{{0,8}}(?:[#/*!"'=-][ \t#/*!"'=-]{{0,80}}(?:(?:warning|note)\W{{1,3}})?(?:{_NOTICE})"""
    r"""|[ \t#/*!"'=-]{0,80}(?:\w{1,10}\W{1,3})?"""
    rf"this (?:file|module|code) (?:is|was|has been) {_AUTO}?generated)",
    re.IGNORECASE | re.MULTILINE,
)
# A string of several lines that is assigned or passed, unlike a docstring or a comment.
_STRING_VALUE = re.compile(r"""(?:[=(,+]|\breturn)[ \t]*[rfbu]{0,2}("{3}|'{3}|`).*?(?:\1|\Z)""", re.DOTALL)


@dataclass(frozen=True)
class SourceFile:
    path: str  # It is relative, with forward slashes.
    text: str  # Its line ends are LF.

    @cached_property
    def language(self) -> Language:
        return language_of(self.path) or PYTHON

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:32]


def read_folder(root: Path, params: IngestParams) -> tuple[list[SourceFile], list[Dropped]]:
    """The project's own source in a working copy, sorted by path, and what was left out."""
    try:
        rules = folder_rules(root, params)
        listing = list_folder(root, rules)
        selected = select_files(listing, rules)
        files, screened_out = decode_sources(
            zip(selected.paths, listing.read(selected.paths), strict=True), wanted=selected.wanted
        )
    except InputError as error:
        raise InputError(printable(f"{root}: {error}")) from None
    return files, sorted(selected.dropped + screened_out)


def read_source_file(path: Path) -> str:
    """The file's text with its own line ends, decoded as Python would."""
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {printable(str(path))}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot read {printable(str(path))}: it is {error}.") from None


def decode(content: bytes, encoding: str | None = None) -> str:
    if b"\0" in content:
        raise InputError("binary")
    try:
        text = content.decode(encoding or tokenize.detect_encoding(io.BytesIO(content).readline)[0])
        text.encode()  # An escape codec can yield lone surrogates, which no table can hold.
    except (SyntaxError, UnicodeError, LookupError):
        raise InputError("undecodable: neither UTF-8 nor in an encoding that it declares") from None
    return text


def decode_sources(
    contents: Iterable[tuple[str, bytes]],
    encoding: str | None = None,
    wanted: Collection[str] = (),
    without_secrets: Container[str] = (),
) -> tuple[list[SourceFile], list[Dropped]]:
    """Decode each file, as it declares unless `encoding` is known, and sort the usable from the rest.

    The paths in `wanted` are kept even if they look generated. `without_secrets` holds the digests of texts that
    are known to need no masking.
    """
    files, dropped = [], []
    for path, content in contents:
        try:
            text = normalize_newlines(decode(content, encoding))
        except InputError as error:
            dropped.append(Dropped(path, str(error)))
            continue
        if path not in wanted and _is_generated(text):
            dropped.append(Dropped(path, "generated"))
        else:
            file = SourceFile(path, text)
            files.append(
                file if without_secrets and file.digest in without_secrets else SourceFile(path, mask_source(text))
            )
    return files, dropped


def _is_generated(text: str) -> bool:
    header = "\n".join(text[:4000].split("\n")[:HEADER_LINES])
    if "generated" in header.lower() and _GENERATED_NOTICE.search(_STRING_VALUE.sub("", header)):
        return True
    return len(text) > 1000 and len(text) > MAX_MEAN_LINE_LENGTH * (text.count("\n") + 1)
