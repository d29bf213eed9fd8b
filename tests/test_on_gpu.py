"""What only a GPU can show. With one, the other tests run on it too."""

from importlib.util import find_spec

import pytest
from support.workspaces import copy_of, run_stages

from codefilter.bundle.provenance import TRAINING_RECORD
from codefilter.generators.identity import ModelIdentity
from codefilter.labeling.tables import LABELS, read_columns
from codefilter.runtime.storage import read_json

pytestmark = pytest.mark.gpu


def test_the_gpus_labels_are_nearly_the_cpus(trained, tmp_path):
    assert ModelIdentity.read(trained.resolved_generator).backend == "cuda"
    on_cpu = run_stages(
        copy_of(trained, tmp_path / "w", "runtime.device=cpu", "generator.precision=fp32"), last="label"
    )
    first, second = (read_columns(run.labels, LABELS, ["polarity"]).to_pandas() for run in (trained, on_cpu))
    assert (first == second)["polarity"].mean() > 0.95


@pytest.mark.skipif(not find_spec("deepspeed"), reason="needs the deepspeed extra")
@pytest.mark.parametrize("stage", ["zero2", "zero3"])
def test_zero_trains_in_bf16_over_nccl(trained, tmp_path, stage):
    settings = ["train.judges=[tokens]", f"train.deepspeed={stage}", "train.activation_tokens=0"]
    workspace = run_stages(copy_of(trained, tmp_path / "w", *settings), "train", "calibrate")
    sharded, alone = (read_json(run.trained / TRAINING_RECORD)["tokens"]["losses"] for run in (workspace, trained))
    assert sum(entry["loss"] for entry in sharded) == pytest.approx(sum(entry["loss"] for entry in alone), rel=0.05)
