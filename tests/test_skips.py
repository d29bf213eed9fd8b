"""With FAIL_ON_SKIP, as in CI, only a test that needs a GPU may skip."""

import os
import subprocess
import sys

import pytest

TESTS = """
import pytest

def test_in_body(): pytest.skip("no vim")

@pytest.mark.skipif(True, reason="no node")
def test_by_mark(): pass

@pytest.mark.gpu
@pytest.mark.skip
def test_on_gpu(): pass
"""


@pytest.mark.parametrize(("setting", "summary"), [("", "4 skipped"), ("1", "1 failed, 1 skipped, 2 errors")])
def test_a_skip_fails_only_when_asked(tmp_path, pytestconfig, setting, summary):
    (tmp_path / "test_tools.py").write_text(TESTS)
    (tmp_path / "test_import.py").write_text("import pytest\npytest.importorskip('no_such_module')\n")
    options = ["-p", "support.skips", "--continue-on-collection-errors", "-o", "markers=gpu"]
    environment = {"FAIL_ON_SKIP": setting, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment["PYTHONPATH"] = str(pytestconfig.rootpath / "tests")
    command = [sys.executable, "-m", "pytest", *options]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
    assert summary in result.stdout
    assert bool(result.returncode) == bool(setting)
