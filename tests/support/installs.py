"""Installing a distribution outside the checkout, from a wheel or from git, without a download."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def run(*arguments, **options):
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(root, origin, libraries, subdirectory=""):
    """Return a new environment. It borrows its dependencies from the folder `libraries`, but not the product."""
    source, environment = root / "source", root / "environment"
    for folder in ("src/codefilter", "slim"):
        ignore = shutil.ignore_patterns("build", "dist", "*.egg-info")
        shutil.copytree(CHECKOUT / folder, source / folder, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "MANIFEST.in", "README.md", "LICENSE", "flows"):
        shutil.copy(CHECKOUT / name, source, follow_symlinks=False)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", root, source / subdirectory)
        [requirement] = root.glob("*.whl")
    else:
        for step in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "a"]):
            run("git", *step, cwd=source)
        requirement = f"git+{source.as_uri()}" + (f"#subdirectory={subdirectory}" if subdirectory else "")
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    borrowed = next(environment.glob("lib/*/site-packages")) / "borrowed.pth"
    borrowed.write_text(sysconfig.get_path("purelib"))  # This has pip and setuptools.
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed", "--disable-pip-version-check"]
    run(environment / "bin/python", "-m", "pip", "install", *options, requirement)
    borrowed.write_text(str(libraries))
    shutil.rmtree(source)
    return environment
