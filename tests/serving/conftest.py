import threading
from contextlib import ExitStack

import pytest
from serving.rig import SHOP, KeepsUseful, Upstream, keeping, make_champion, register_version, running
from support.toy_code import write_repository
from support.workspaces import copy_of

from codefilter.workspace import Workspace


@pytest.fixture(autouse=True)
def outside_any_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shop(tmp_path):
    return write_repository(tmp_path / "shop", SHOP)


@pytest.fixture
def upstream(copier):
    with Upstream(copier) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start():
    """`start(repo, model, ...)` takes `serve`'s arguments, and gives a client of the running server."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(running(*arguments, **options))


@pytest.fixture
def serve(start, shop, trained, upstream):
    """The shop, in front of the scripted upstream, with a judge that keeps the chunks that say `useful`."""

    def started(repo=shop, **options):
        client = start(repo, str(trained.bundle), upstream=upstream.url, judge="light", **options)
        client.use_judge(KeepsUseful())
        return client

    return started


@pytest.fixture
def registered(shared, trained, tmp_path, monkeypatch):
    """The current folder's workspace. Version 1, the champion, keeps all chunks; 2, the challenger, keeps none."""

    def build(root):
        workspace = copy_of(trained, root)
        make_champion(workspace, register_version(workspace, **keeping(0)))
        register_version(workspace, **keeping(1))

    workspace = copy_of(Workspace(shared("registered-for-serving", build)), tmp_path / "workspace")
    monkeypatch.chdir(workspace.root)
    return workspace
