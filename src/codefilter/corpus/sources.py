"""Parsing sources and the files that list them. Credentials in a URL are dropped during parsing."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote, urlsplit

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from codefilter.corpus.splits import draw_splits, wanted_splits
from codefilter.errors import InputError
from codefilter.params.schema import Split, SplitParams
from codefilter.params.yaml_file import read_yaml, validate, write_yaml
from codefilter.runtime.progress import say
from codefilter.runtime.storage import digest, read_user_text
from codefilter.secrets.masking import mask_secrets, secret_spans, strip_url_credentials

Kind = Literal["folder", "git", "wheel", "wheel_file", "npm", "records"]

GIT_SCHEMES = ("https", "http", "ssh", "git", "file")
LIST_SUFFIXES = (".txt", ".yaml", ".yml")
MAX_NAME_LENGTH = 100

_FILE_KINDS: dict[str, Kind] = {".jsonl": "records", ".ndjson": "records", ".parquet": "records", ".whl": "wheel_file"}
_WHEEL = re.compile(r"([A-Za-z0-9][\w.-]*)(?:\[[\w, .-]*\])?\s*==\s*(\d[\w.!+-]*)", re.ASCII)
_NPM = re.compile(r"npm:((?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)@(\d+\.\d+\.\d+[\w.+-]*)", re.ASCII)
_SCP_STYLE = re.compile(r"((?:\w[\w.-]*@\w[\w.-]*|\w[\w.-]+(?=:[^\s@]+\.git\b)):)(.+)")
_REVISION = re.compile(r"\w[\w./+@-]*")


@dataclass(frozen=True)
class Source:
    name: str  # It is safe as a file name.
    kind: Kind
    location: str  # An absolute path, a URL without credentials, name==version, or npm:name@version.
    revision: str | None = None
    split: Split | None = None
    licence: str | None = None

    @property
    def is_local(self) -> bool:
        return self.kind in ("folder", "wheel_file", "records")


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    source: str
    name: str | None = None
    revision: str | None = None
    split: Split | None = None
    licence: str | None = Field(default=None, validation_alias=AliasChoices("licence", "license"))


def safe_name(text: str) -> str:
    text = unicodedata.normalize("NFC", text)  # Names decide splits, and macOS decomposes accents.
    name = re.sub(r"[^\w.-]+", "-", text.replace("/", "--")).strip(".-")
    if name and len(name.encode()) <= MAX_NAME_LENGTH:
        return name
    return f"{name[: MAX_NAME_LENGTH // 5] or 'source'}-{digest(text)[:8]}"


def package_name(text: str) -> str:
    return re.sub(r"[-_.]+", "-", text).lower()


def unused_name(name: str, identity: Any, used_names: set[str]) -> str:
    """Reserve `name`, adding a hash of `identity` if it is in use. Case is ignored, as some file systems do."""
    while name.casefold() in used_names:
        name = f"{name}-{digest(identity)[:6]}"
    used_names.add(name.casefold())
    return name


def parse_source(spec: str, base: Path) -> Source:
    """Parse one source, without fetching it. A relative path starts at `base`."""
    spec = spec.strip()
    if not spec or re.search(r"[\x00-\x1f]", spec):
        raise InputError("A source is empty, or holds a line break or another control character.")
    if "://" in spec:
        return _from_url(spec.removeprefix("git+"))
    path = local_path(spec, base)
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        if wheel := _WHEEL.fullmatch(spec):
            name = package_name(wheel[1])
            return Source(safe_name(name), "wheel", f"{name}=={wheel[2]}")
        if spec.startswith("npm:"):
            if not (package := _NPM.fullmatch(spec)):
                raise InputError(f"{mask_secrets(spec)}: give a package as npm:name@version, with one exact version.")
            return Source(safe_name(package[1]), "npm", spec)
        if remote := _SCP_STYLE.fullmatch(spec):
            return _from_git(remote[1], remote[2])
        if re.match(r"[\w.-]+:[^/\\]\S*@", spec):
            raise InputError("A source looks like a URL with a password but no scheme. Give it as https://HOST/PATH.")
        if kind := _FILE_KINDS.get(path.suffix.lower()):
            name = path.stem.partition("-")[0] if kind == "wheel_file" else path.stem
            return Source(safe_name(name), kind, str(path))
        if re.match(r"[\w.-]+\s*[<>~!=]", spec):
            raise InputError(f"{mask_secrets(spec)}: give a package as name==version, with one exact version.")
        folder, _, revision = spec.rpartition("@")
        if folder and os.path.isdir(local_path(folder, base)):  # noqa: PTH112
            return _at_revision(_from_git("file://", _escape_for_url(local_path(folder, base))), revision)
    elif (path / "HEAD").is_file() and (path / "objects").is_dir():
        return _from_git("file://", _escape_for_url(path))
    return Source(safe_name(path.name), "folder", str(path))


def local_path(text: str, base: Path) -> Path:
    # Unlike pathlib, os.path does not follow links here, and leaves an unknown ~user as it is.
    return Path(os.path.abspath(base / os.path.expanduser(text)))  # noqa: PTH100, PTH111


def portable_path(path: Path, root: Path, start: Path) -> str:
    """A path inside `root` becomes relative to `start`, so that `root` can be moved. Any other stays absolute."""
    if not path.is_relative_to(root) or root == Path(root.anchor):
        return str(path)
    relative = os.path.relpath(path, start)
    return relative if relative.startswith("../") else f"./{relative}"


def expand_specs(specs: Iterable[str], base: Path) -> list[Source]:
    """The sources that `specs` name, with each list replaced by its entries. Local ones must exist."""
    sources = _deduplicate(source for spec in specs for source in _expand(spec, base, ()))
    if problems := [problem for source in sources if (problem := path_problem(source))]:
        raise InputError("\n".join(problems))
    return sources


def path_problem(source: Source) -> str | None:
    """What is wrong with a local source's path, if anything."""
    exists = os.path.isdir if source.kind == "folder" else os.path.isfile
    if not source.is_local or exists(source.location):
        return None
    if source.kind != "folder":
        return f"{mask_secrets(source.location)}: no such file."
    return (
        f"{mask_secrets(source.location)}: no such folder. A source is a folder, a git URL, name==version, "
        "npm:name@version, or a .whl, .jsonl or .parquet file; a path in a list starts at the list's folder."
    )


def read_sources(path: Path) -> list[Source]:
    return _deduplicate(_read_list(local_path(str(path), Path()), ()))


def write_sources(path: Path, sources: Iterable[Source]) -> None:
    folder = local_path(str(path), Path()).parent
    entries: list[str | dict[str, str]] = []
    for source in sources:
        spec = portable_path(Path(source.location), folder.parent, folder) if source.is_local else source.location
        name = None if source.name == parse_source(spec, folder).name else source.name
        options = {"name": name, "revision": source.revision, "split": source.split, "licence": source.licence}
        set_options = {key: value for key, value in options.items() if value}
        entries.append({"source": spec, **set_options} if set_options else spec)
    write_yaml(path, {"sources": entries})


def pin_splits(sources: Sequence[Source], shares: SplitParams) -> list[Source]:
    """Pin as few sources as it takes to fill each split that the hash of the names would leave empty."""
    if any(source.kind == "records" and not source.split for source in sources):
        return list(sources)  # A data set holds many repositories, and a pin would put them all in one split.
    if len(sources) < len(wanted_splits(shares)):
        return list(sources)  # They will be divided, and a pin would keep one whole.
    filled = [source.split for source in sources if source.split]
    _, moved = draw_splits([source.name for source in sources if not source.split], filled, shares)
    return [replace(source, split=moved.get(source.name, source.split)) for source in sources]


def _from_url(spec: str) -> Source:
    try:
        url = urlsplit(spec)
        url.port  # noqa: B018 - This raises for a password with an unescaped slash, which must not pass for a path.
    except ValueError:
        raise InputError("A git URL has a malformed host or port. Leave any password or token out of it.") from None
    user, _, host = url.netloc.rpartition("@")
    if url.scheme not in GIT_SCHEMES or host.startswith("-") or not (host or url.scheme == "file"):
        raise InputError(f"A URL must be a git repository's: a host after one of {'://, '.join(GIT_SCHEMES)}://.")
    login = user.partition(":")[0] if url.scheme == "ssh" else ""  # SSH needs the user name, which is no secret.
    source = _from_git(f"{url.scheme}://{login}{'@' if login else ''}{host}", url.path)
    if user != login or url.query:
        say(f"Ignoring the credentials in the URL of {source.name}: git will use your credential helper or SSH agent.")
    return _at_revision(source, url.fragment) if url.fragment and "=" not in url.fragment else source


def _from_git(server: str, path: str) -> Source:
    if server != "file://" and secret_spans(server + path):  # A token in the SSH user or the path cannot be dropped.
        raise InputError("A git URL holds a token. Leave it out: git will use your credential helper or SSH agent.")
    revision = None
    is_folder = server == "file://" and os.path.isdir(unquote(path))  # noqa: PTH112
    if not is_folder and (match := re.fullmatch(r"(.*?[^/])[@#](.+)", path)):
        path, revision = match.groups()
    name = path.rstrip("/").removesuffix(".git").rstrip("/").rpartition("/")[2]
    source = Source(safe_name(name), "git", server + path)
    return _at_revision(source, revision) if revision else source


def _escape_for_url(path: Path | str) -> str:
    """Escape only the characters that are special in a `file://` URL, so that it stays legible."""
    return re.sub(r"[%?#]", lambda match: quote(match[0]), str(path))


def _at_revision(source: Source, revision: str) -> Source:
    if source.kind == "folder":
        source = replace(source, kind="git", location=f"file://{_escape_for_url(source.location)}")
    if source.kind != "git":
        raise InputError(f"{source.name}: only a git repository has a revision.")
    if not _REVISION.fullmatch(revision) or secret_spans(revision):
        raise InputError(f"{source.name}: the revision must be a branch, a tag or a commit.")
    return replace(source, revision=revision)


def _expand(spec: str, base: Path, parent_lists: tuple[Path, ...]) -> Iterator[Source]:
    source = parse_source(spec, base)
    path = Path(source.location)
    if source.kind == "folder" and path.suffix.lower() in LIST_SUFFIXES and not path.is_dir():
        if not (listed := list(_read_list(path, parent_lists))):
            raise InputError(f"{path} lists no source.")
        yield from listed
    else:
        yield source


def _read_list(path: Path, parent_lists: tuple[Path, ...]) -> Iterator[Source]:
    if path.resolve() in parent_lists:
        raise InputError(f"{path} lists itself.")
    for location, entry in _text_entries(path) if path.suffix.lower() == ".txt" else _yaml_entries(path):
        try:
            for source in _expand(entry.source, path.parent, (*parent_lists, path.resolve())):
                yield replace(
                    _at_revision(source, entry.revision) if entry.revision else source,
                    name=safe_name(entry.name) if entry.name else source.name,
                    split=entry.split or source.split,
                    licence=entry.licence or source.licence,
                )
        except InputError as error:
            raise InputError(f"{location}: {error}") from None


def _text_entries(path: Path) -> Iterator[tuple[str, _Entry]]:
    for number, line in enumerate(read_user_text(path).split("\n"), 1):
        # Quotes come with a path copied from a file manager.
        if spec := re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip().strip("\"'"):
            yield f"{path}, line {number}", _Entry(source=spec)


def _yaml_entries(path: Path) -> Iterator[tuple[str, _Entry]]:
    try:
        document = read_yaml(path)
    except InputError as error:
        raise InputError(strip_url_credentials(str(error))) from None
    entries = document["sources"] if isinstance(document, dict) and list(document) == ["sources"] else document
    if not isinstance(entries or [], list):
        raise InputError(f"{path} must hold one key, `sources:`, with a `- SOURCE` line for each source.")
    for number, entry in enumerate(entries or [], 1):
        location = f"{path}, entry {number}"
        fields = entry if isinstance(entry, dict) else {"source": entry}
        if not all(re.fullmatch(r"[\w -]{1,20}", str(key)) for key in fields):  # Never echo a key that may be a URL.
            raise InputError(f"{location}: to give options, start the entry with `source:`.")
        # YAML reads the tag 1.10 as 1.1, so a number cannot be turned back into what was typed.
        if numbers := [key for key, value in fields.items() if isinstance(value, int | float)]:
            raise InputError(f"{location}: put the {numbers[0]} in quotes, or YAML reads it as a number.")
        yield location, validate(_Entry, fields, location)


def _deduplicate(sources: Iterable[Source]) -> list[Source]:
    """Each source once, under a unique name."""
    used_names: set[str] = set()
    distinct: dict[tuple[str, str | None], Source] = {}
    for source in sources:
        identity = (source.location, source.revision)
        if (first := distinct.get(identity)) is None:
            distinct[identity] = replace(source, name=unused_name(source.name, identity, used_names))
        elif first.split and source.split and first.split != source.split:
            raise InputError(f"{first.name} is listed twice, for {first.split} and for {source.split}. Keep one.")
        else:
            distinct[identity] = replace(first, split=first.split or source.split)
    return list(distinct.values())


def project_of(source: Source) -> str:
    """An identifier that all revisions of a source share."""
    separator = {"wheel": "==", "npm": "@"}.get(source.kind)
    return source.location.rpartition(separator)[0] if separator else source.location
