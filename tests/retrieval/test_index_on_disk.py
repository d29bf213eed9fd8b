"""The index on disk gives what a fresh one gives, and pays only for what changed."""

import os
import stat

import pytest
from support.toy_code import toy_repository, write_repository

from codefilter.params.schema import IngestParams, RetrieveParams
from codefilter.repository import files as source_files
from codefilter.repository.cursor import Window, cursor_in_text
from codefilter.repository.files import read_folder
from codefilter.repository.folder import WatchedFolder
from codefilter.repository.watcher import FileWatcher
from codefilter.retrieval import aligned, postings, scanning
from codefilter.retrieval import index as index_module
from codefilter.retrieval.index import Index
from codefilter.retrieval.retrievers import build_retriever

FILES = toy_repository(0)
CURSORS = [cursor_in_text(FILES["m0.py"], "m0.py", "", line, 1) for line in range(4, 24, 3)]
HYBRID = RetrieveParams(retriever="hybrid")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEFILTER_HOME", str(tmp_path / "home"))
    return write_repository(tmp_path / "r", FILES)


@pytest.fixture
def scanned(monkeypatch):
    paths, scan_all = set(), scanning._scan_all
    monkeypatch.setattr(
        scanning, "_scan_all", lambda files, scan: paths.update(file.path for file in files) or scan_all(files, scan)
    )
    return paths


def opened(root, params=HYBRID, deny=(), **options):
    return Index(WatchedFolder(root, IngestParams(), deny), params, **options)


def answers(index):
    return [index.snapshot.retrieve(cursor) for cursor in CURSORS]


def fresh_answers(root, params=HYBRID):
    return list(map(build_retriever(read_folder(root, IngestParams())[0], params).retrieve, CURSORS))


def stored(index):
    return b"".join(path.read_bytes() for path in index.folder.store.folder.iterdir())


def test_only_new_content_is_scanned_or_searched_for_secrets(root, scanned, monkeypatch):
    opened(root)
    scanned.clear()
    masked = []
    monkeypatch.setattr(source_files, "mask_source", lambda text: masked.append(text) or text)
    again = answers(opened(root))
    assert not scanned and not masked
    assert again == fresh_answers(root) and any(again)

    (root / "m1.py").rename(root / "a_first.py")
    (root / "m2.py").unlink()
    write_repository(root, {"m3.py": FILES["m3.py"][100:]})
    scanned.clear(), masked.clear()
    changed = answers(opened(root))
    assert scanned == {"m3.py"} and masked == [FILES["m3.py"][100:]]
    assert changed == fresh_answers(root) != again
    scanned.clear()
    opened(root)
    assert not scanned


@pytest.mark.parametrize("how", ["ignored", "denied", "moved", "ignored while it runs"])
def test_a_file_that_became_private_is_gone_from_every_part(root, how):
    index = opened(root)
    FileWatcher(lambda: [index.folder.working_copy], {index.folder.root: index.folder.store})
    assert stored(index).count(b'"m1.py"') == 6
    if how == "moved":
        (root / "m1.py").rename(root.parent / "m1.py")
    elif how != "denied":
        (root / ".gitignore").write_text("m1.py\n")
    if how == "ignored while it runs":
        index.refresh()
    else:
        index = opened(root, RetrieveParams(), ["m1.py"] * (how == "denied"))
    assert b"m1.py" not in stored(index)


def test_it_is_the_users_alone_and_holds_no_line_of_text(root):
    index = opened(root)
    folder = index.folder.store.folder
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, folder.parent)} == {0o700}
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    lines = {line.strip().encode() for text in FILES.values() for line in text.split("\n") if "." in line}
    assert lines and not any(line in stored(index) for line in lines)


@pytest.mark.parametrize("keep", [0, 10, -10])
def test_a_part_that_was_cut_short_is_built_again(root, keep):
    for path in opened(root).folder.store.folder.iterdir():
        path.write_bytes(path.read_bytes()[:keep])
    assert answers(opened(root)) == fresh_answers(root)


def test_without_a_place_to_write_it_works_in_memory(root, tmp_path):
    (tmp_path / "home").write_text("a file")
    assert answers(opened(root)) == fresh_answers(root)


def test_an_index_that_nobody_uses_expires(root, tmp_path):
    old = opened(root).folder.store.folder
    os.utime(old, (0, 0))
    opened(write_repository(tmp_path / "other", FILES))
    assert not old.exists()


def test_while_it_builds_the_edited_file_answers(root, monkeypatch):
    monkeypatch.setattr(index_module, "QUICK_CHARACTERS", 10)
    index = opened(root, RetrieveParams(retriever="aligned", edited_file=True, top_k=20), wait=False)

    def paths():
        return {chunk.path for chunk in index.snapshot.retrieve(CURSORS[-1], window=Window(2, 0))}

    assert index.snapshot.is_building and paths() == {"m0.py"}
    scan_all = scanning._scan_all

    def ignore_a_file_meanwhile(files, scan):
        if not (root / ".gitignore").exists():
            (root / ".gitignore").write_text("m1.py\n")
            index.refresh()
            assert index.snapshot.is_building and index.snapshot.contents.is_private("m1.py")
        return scan_all(files, scan)

    monkeypatch.setattr(scanning, "_scan_all", ignore_a_file_meanwhile)
    index.build()
    assert not index.snapshot.is_building and len(paths()) > 1
    assert "m1.py" not in paths() and b"m1.py" not in stored(index)


def test_a_large_repositorys_ways_of_building_give_the_same_index(root, monkeypatch):
    expected = fresh_answers(root)
    monkeypatch.setattr(postings, "BLOCK", 50)
    monkeypatch.setattr(scanning, "BATCH_CHARACTERS", 1)
    assert fresh_answers(root) == expected


def test_a_rare_line_is_found_among_more_postings_than_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(aligned, "MAX_POSTINGS", 200)
    monkeypatch.setattr(aligned, "MAX_POSTINGS_OF_A_TERM", 50)
    common = "".join(f"rows = load(path_{number})\nskip()\n" for number in range(1000))
    write_repository(tmp_path, {"a.py": common, "z.py": "rows = load(ledger_file)\nsettle(rows)\n"})
    retriever = build_retriever(read_folder(tmp_path, IngestParams())[0], RetrieveParams(retriever="aligned"))
    assert retriever.retrieve(cursor_in_text("rows = load(ledger_file)\n", "new.py", "", 2))[0].path == "z.py"
