import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Hooks write to the user's folders, so every test gets its own."""
    for name in ("CODEFILTER_HOME", "HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    # On a busy machine any command may seem to go quiet.
    monkeypatch.setenv("CODEFILTER_QUIET_AFTER", "0")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "codefilter_home"
