"""The files that make a bundle's folder an MLflow model. They hold no pickle, and their example is made up."""

import json
import platform
from importlib.metadata import distribution, version
from pathlib import Path

from codefilter import __version__
from codefilter.params.yaml_file import write_yaml
from codefilter.retrieval.chunks import POLARITIES
from codefilter.runtime.storage import write_text
from codefilter.secrets.masking import strip_url_credentials

EXAMPLE = {
    "prefix": "def total(cart):\n    return ",
    "suffix": "\n",
    "path": "shop/checkout.py",
    "candidates": [
        {"path": "shop/prices.py", "text": "def subtotal(cart):\n    return sum(item.price for item in cart)"},
        {"path": "shop/mail.py", "text": "def greet(customer):\n    print(customer.name)"},
    ],
}


def write_model_files(folder: Path, run: str, artifact_path: str) -> None:
    from mlflow import pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types.schema import Array, ColSpec, DataType, Object, Property, Schema

    text, number = DataType.string, DataType.double
    candidate = Object([Property("text", text), Property("path", text, required=False)])
    chunk = Object([Property("kept", DataType.boolean), *(Property(name, number, False) for name in POLARITIES)])
    optional = [ColSpec(text, name, required=False) for name in ("suffix", "path")]
    signature = ModelSignature(
        Schema([ColSpec(text, "prefix"), ColSpec(Array(candidate), "candidates"), *optional]),
        Schema([ColSpec(text, "outcome"), ColSpec(DataType.long, "tokens"), ColSpec(Array(chunk), "chunks")]),
    )
    example = {"artifact_path": "input_example.json", "type": "dataframe", "pandas_orient": "split"}
    example["serving_input_path"] = "serving_input_example.json"
    model = Model(artifact_path, run, signature=signature, saved_input_example_info=example)
    pyfunc.add_to_model(model, "codefilter.pyfunc", python_env="python_env.yaml", conda_env="conda.yaml")
    model.save(str(folder / "MLmodel"))

    table = {"columns": list(EXAMPLE), "data": [list(EXAMPLE.values())]}
    write_text(folder / example["artifact_path"], json.dumps(table))
    write_text(folder / example["serving_input_path"], json.dumps({"dataframe_split": table}))
    python, requirements = platform.python_version(), [f"mlflow=={version('mlflow')}", _this_package()]
    write_text(folder / "requirements.txt", "\n".join([*requirements, ""]))
    environment = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    write_yaml(folder / "python_env.yaml", environment)
    conda = [f"python={python}", "pip", {"pip": requirements}]
    write_yaml(folder / "conda.yaml", {"name": "codefilter", "channels": ["conda-forge"], "dependencies": conda})


def _this_package() -> str:
    """From where it was installed. Unless that was an index, its name there may be someone else's package."""
    if not (origin := json.loads(distribution("codefilter").read_text("direct_url.json") or "{}")):
        return f"codefilter=={__version__}"
    url, control = strip_url_credentials(origin["url"]), origin.get("vcs_info")
    return f"codefilter @ {control['vcs']}+{url}@{control['commit_id']}" if control else f"codefilter @ {url}"
