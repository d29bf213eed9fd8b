import shutil

import pytest
from serving.rig import ABOVE, PREFIX, SHOP, SUFFIX, TOKEN
from support.toy_code import toy_repository, write_repository

from codefilter.errors import InputError
from codefilter.params.schema import IngestParams, RetrieveParams
from codefilter.repository.cursor import Cursor, cursor_in_text
from codefilter.repository.folder import WatchedFolder
from codefilter.retrieval import index as index_module
from codefilter.retrieval.index import Index, NoIndexError
from codefilter.secrets.masking import SOURCE_MASK

CURSOR = Cursor(PREFIX, SUFFIX)


def index_of(root, deny=(), **params):
    return Index(WatchedFolder(root, IngestParams(), deny), RetrieveParams(**params))


def offered(index, cursor=CURSOR):
    return index.snapshot.retrieve(cursor, index.snapshot.recognise(cursor))


def paths(index, cursor=CURSOR):
    return {chunk.path for chunk in offered(index, cursor)}


@pytest.fixture(params=["whole", "in two parts"])
def size(request, monkeypatch):
    """A large repository's saved files go into a second index."""
    if request.param != "whole":
        monkeypatch.setattr(index_module, "QUICK_CHARACTERS", sum(map(len, SHOP.values())) - 60)
        monkeypatch.setattr(index_module, "QUIET_SECONDS", float("inf"))


@pytest.mark.usefixtures("size")
def test_saved_deleted_and_newly_private_files_are_followed(shop):
    index = index_of(shop)
    assert paths(index) == {"shop/prices.py", "shop/noise.py"}
    write_repository(shop, {"shop/prices.py": "fresh = customer.cart\n", "new/tax.py": "tax = basket * 2\n"})
    index.refresh()
    assert {chunk.text for chunk in offered(index)} >= {"fresh = customer.cart", "tax = basket * 2"}
    assert not any("useful" in chunk.text for chunk in offered(index))

    (shop / "shop/noise.py").unlink()
    write_repository(shop, {".gitignore": "new/\n"})
    index.refresh()
    assert paths(index) == {"shop/prices.py"}
    write_repository(shop, {"shop/prices.py": f"customer = '{TOKEN}'\n"})
    index.refresh()
    assert [chunk.text for chunk in offered(index)] == [f"customer = '{SOURCE_MASK}'"]


@pytest.mark.usefixtures("size")
def test_the_edited_file_stays_out_after_it_is_saved_or_renamed(shop):
    index = index_of(shop)
    write_repository(shop, {"shop/checkout.py": SHOP["shop/checkout.py"] + "# saved\n"})
    index.refresh()
    assert paths(index) == {"shop/prices.py", "shop/noise.py"}
    (shop / "shop/checkout.py").rename(shop / "shop/till.py")
    index.refresh()
    assert paths(index) == {"shop/prices.py", "shop/noise.py"}


@pytest.mark.parametrize(
    "cursor",
    [
        Cursor(PREFIX),
        Cursor("def check"),
        Cursor("# a new comment\n" + ABOVE + "    audit(customer)\n    total = ", SUFFIX),
        Cursor(ABOVE + "".join(f"    step_{n}(basket, customer)\n" for n in range(30)), SUFFIX),
    ],
    ids=["no suffix", "on the first line", "edited", "grown tenfold"],
)
def test_the_edited_file_is_known_by_its_text(shop, cursor):
    assert set(index_of(shop).snapshot.recognise(cursor)) == {"shop/checkout.py"}


def test_two_parts_retrieve_as_one_index_does_and_are_joined_when_quiet(tmp_path, monkeypatch):
    monkeypatch.setattr(index_module, "QUICK_CHARACTERS", 2000)
    monkeypatch.setattr(index_module, "QUIET_SECONDS", float("inf"))
    files = toy_repository(0)
    index = index_of(write_repository(tmp_path, files))
    write_repository(tmp_path, {"m1.py": toy_repository(0, functions=4)["m2.py"][:300], "m9.py": files["m3.py"][200:]})
    index.refresh()
    assert set(index.snapshot.recent.by_path) == {"m1.py", "m9.py"}
    whole = index_of(tmp_path)
    for line in range(4, 24):
        cursor = cursor_in_text(files["m0.py"], "m0.py", "", line)
        assert offered(index, cursor) == offered(whole, cursor)

    monkeypatch.setattr(index_module, "QUIET_SECONDS", 0)
    index.refresh()
    assert (index.snapshot.recent, index.snapshot.stale) == (None, frozenset())


def test_a_folder_that_cannot_be_read_offers_nothing_until_it_is_back(shop):
    index = index_of(shop)
    shutil.rmtree(shop)
    with pytest.raises(InputError):
        index.refresh()
    with pytest.raises(NoIndexError):
        offered(index)
    write_repository(shop, SHOP)
    index.refresh()
    assert "shop/prices.py" in paths(index)


@pytest.mark.parametrize(
    ("name", "is_partial", "path"),
    [
        ("shop/prices.py", False, "shop/prices.py"),
        ("shop\\prices.py", False, "shop/prices.py"),
        ("{root}/shop/prices.py", False, "shop/prices.py"),
        ("prices.py", True, "shop/prices.py"),
        ("unsaved.py", False, "unsaved.py"),
        ("unsaved.py", True, None),  # It may be the end of any path in a closed folder.
        *((name, False, None) for name in ("private/deep/plan.py", "private/new.py", "shop/../private/deep/plan.py")),
        *((name, False, None) for name in ("shop/local.py", "local.py", "other/local.py", ".env")),
        *((name, False, None) for name in ("../outside.py", "{root}/../outside.py", "link.py", "C:\\a.py", "a\0.py")),
        *((name, False, None) for name in (".venv/a.py", "a/" * 400 + "a.py", "a" * 400 + "/a.py")),
    ],
)
def test_which_snippets_may_be_offered(shop, name, is_partial, path):
    hidden = {"private/deep/plan.py": "a = 1", "shop/local.py": "a = 1"}
    write_repository(shop, {**hidden, ".gitignore": "local.py\n", "../outside.py": "a = 1"})
    (shop / "link.py").symlink_to(shop.parent / "outside.py")
    contents = index_of(shop, deny=["private/"]).snapshot.contents
    assert contents.offered_as(name.format(root=shop), is_partial) == path


def test_a_namesake_in_an_environment_does_not_withhold_a_snippet(shop):
    copies = [".venv/lib/prices.py", ".venv/lib/other.py", "build/lib/shop/prices.py"]
    write_repository(shop, dict.fromkeys(copies, "") | {".gitignore": ".venv\nbuild\n"})
    contents = index_of(shop).snapshot.contents
    assert contents.offered_as("prices.py", True) == "shop/prices.py"


def test_a_file_uri_is_read_as_its_path(shop):
    folder = index_of(shop).snapshot.contents
    uri = (shop / "my app/é#1.py").as_uri()
    uris = [uri, uri.replace("file://", "file://localhost"), uri.replace("file://", "FILE:")]
    assert list(map(folder.inside, uris)) == ["my app/é#1.py"] * 3
    outside = [uri.replace("file://", "file://host"), f"{shop.as_uri()}/%2E%2E/a.py", f"{shop.as_uri()}/a%00.py"]
    assert list(map(folder.inside, outside)) == [None] * 3


def test_a_stub_is_offered_even_to_its_own_module(shop):
    write_repository(shop, {"shop/checkout.pyi": "def checkout(basket: Basket, customer: Customer) -> int: ...\n"})
    index = index_of(shop)
    for cursor in (CURSOR, Cursor(PREFIX, SUFFIX, "shop/checkout.py")):
        assert "shop/checkout.pyi" in paths(index, cursor)
