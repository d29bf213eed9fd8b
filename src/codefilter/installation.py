"""What an installation holds, and telling someone with the slim distribution what to install."""

from importlib.util import find_spec
from pathlib import Path

from codefilter.errors import InputError

STARTER = "starter"  # The filter that ships in the package goes by this name.
STARTER_FOLDER = Path(__file__).resolve().with_name(STARTER)
PIPELINE_LIBRARIES = ("dvc", "great_expectations", "mlflow", "prefect", "pyarrow")
MODEL_LIBRARIES = ("torch", "transformers")


def require_libraries(purpose: str, libraries: tuple[str, ...] = PIPELINE_LIBRARIES, alternative: str = "") -> None:
    """Refuse unless the libraries are installed. None of them is imported."""
    if missing := [name for name in libraries if find_spec(name) is None]:
        raise InputError(
            f"{purpose} needs the full install of CodeFilter, and this one lacks {', '.join(missing)}. "
            f"In its checkout, run `pip uninstall codefilter-slim` and then `pip install .`. {alternative}".strip()
        )
