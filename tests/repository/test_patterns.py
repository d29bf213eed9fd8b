import pytest
from corpus.builders import write_folder

from codefilter.params.schema import IngestParams
from codefilter.repository.working_copy import WorkingCopy

PATHS = ["app/[id]/page.py", "app/[[...rest]]/page.py", "app/main.py", "hr/deep/plan.py", "hr/pay.csv", "shop/cart.py"]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    root = write_folder(tmp_path / "code/shop", dict.fromkeys(PATHS, ""))
    (tmp_path / "link").symlink_to(root)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(write_folder(tmp_path / "code/workspace", {}))
    return root


def hidden(root, setting, *patterns):
    deny, exclude = (patterns, []) if setting == "deny" else ([], patterns)
    copy = WorkingCopy(root, IngestParams(exclude=exclude), deny)
    assert copy.unmatched_patterns() == []
    found = [path for path in PATHS if copy.is_private(path)]
    assert sorted({*PATHS} - {*found}) == copy.public_paths()
    return found


@pytest.mark.parametrize("setting", ["deny", "exclude"])
@pytest.mark.parametrize(
    "pattern",
    [
        *("hr", "hr/", "/hr", "./hr/", "./hr", "hr/*", "hr/**", " hr/ ", "hr//", "app/../hr", "shop/hr/", "./shop/hr"),
        *(".\\hr\\", "shop\\hr", "hr\\*", "../shop/hr", "../../code/shop/hr/*", "~/code/shop/hr", "~/link/hr/"),
        *("{home}/code/shop/hr", "{home}/link/hr/*", "link/hr"),
    ],
)
def test_a_folder_is_matched_however_it_is_typed(shop, tmp_path, setting, pattern):
    assert hidden(tmp_path / "link", setting, pattern.format(home=tmp_path)) == ["hr/deep/plan.py", "hr/pay.csv"]


@pytest.mark.parametrize(
    ("patterns", "paths"),
    [
        (["app/[id]/"], ["app/[id]/page.py"]),
        (["app/\\[id\\]/"], ["app/[id]/page.py"]),
        (["app/[[...rest]]/*.py"], ["app/[[...rest]]/page.py"]),
        (["[Mm]ain.py"], ["app/main.py"]),
        (["hr/*", "!./hr/deep/"], ["hr/pay.csv"]),
        (["shop/"], ["shop/cart.py"]),
        (["shop/*.py"], ["shop/cart.py"]),
        (["../shop"], PATHS),
    ],
)
@pytest.mark.parametrize("setting", ["deny", "exclude"])
def test_a_pattern_matches_no_more_than_it_says(shop, setting, patterns, paths):
    assert hidden(shop, setting, *patterns) == paths


def test_a_path_may_start_at_the_current_folder_inside_the_repository(shop, monkeypatch):
    monkeypatch.chdir(shop / "hr")
    assert hidden(shop, "deny", "./deep", "../app/main.py") == ["app/main.py", "hr/deep/plan.py"]


def test_a_denial_takes_both_meanings_of_the_repository_s_name(shop):
    write_folder(shop, {"shop/hr/a.py": ""})
    assert WorkingCopy(shop, IngestParams(), ["shop/hr"]).private_paths() == ["hr/", "shop/hr/"]
    assert WorkingCopy(shop, IngestParams(exclude=["shop/hr"])).private_paths() == ["shop/hr/"]


def test_patterns_that_match_nothing_are_named(shop, monkeypatch):
    monkeypatch.chdir(shop.parents[1])  # `code/` is a pattern, though it also leads to the repository from here.
    params = IngestParams(exclude=["code/", "hr/deep/plan.py"], include=["vendor/", "app/"])
    assert WorkingCopy(shop, params, ["hr", "bank/hr", "*.pem"]).unmatched_patterns() == [
        "bank/hr", "*.pem", "code/", "vendor/",
    ]  # fmt: skip
