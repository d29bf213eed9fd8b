import subprocess
import sys
import time
from importlib.util import find_spec

import psutil
import pytest
from support.workspaces import copy_of, run_stages

from codefilter.bundle.provenance import TRAINING_RECORD
from codefilter.runtime.storage import read_json

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("deepspeed"), reason="needs the deepspeed extra")]

SETTINGS = ["train.judges=[tokens]", "train.batch_size=4", "base_model.precision=fp32", "runtime.device=cpu"]
SETTINGS += ["train.validation_tasks=5"]  # Two processes cannot share these evenly.
COMPARE = """
import sys
sys.modules["deepspeed"] = None
from transformers import AutoModelForCausalLM
first, second = (AutoModelForCausalLM.from_pretrained(folder).state_dict() for folder in sys.argv[1:])
print(max(float((first[name] - second[name]).abs().mean()) for name in first if "bias" not in name))
"""


def losses(workspace):
    record = read_json(workspace.trained / TRAINING_RECORD)["tokens"]
    return [entry["loss"] for entry in record["losses"]], [entry["validation_loss"] for entry in record["validations"]]


def prepared(trained, root, *settings):
    return run_stages(copy_of(trained, root, *SETTINGS, *settings), last="resolve")


LAST_LAYER = ["train.tuned_layers=1", "train.control_head=middle", "train.batch_size=2"]


@pytest.mark.parametrize(("stage", "recipe"), [("zero2", ["train.method=lora", *LAST_LAYER]), ("zero3", [])])
def test_two_processes_train_what_one_does_though_they_are_killed_on_the_way(trained, tmp_path, capfd, stage, recipe):
    alone = run_stages(prepared(trained, tmp_path / "alone", *recipe), "train", "train")
    spread = [
        *recipe,
        f"train.deepspeed={stage}",
        "runtime.workers=2",
        "runtime.checkpoint_minutes=0",
        "train.activation_tokens=100",
    ]
    together = prepared(trained, tmp_path / "together", *spread)

    process = subprocess.Popen([together.state / "stage", "train"], cwd=together.root)
    deadline = time.monotonic() + 300  # Processes that wait for each other would hang the whole suite.
    while not any(together.checkpoints.glob("*/checkpoint-[5-9]/whole")):
        if time.monotonic() > deadline:
            process.kill()
        assert process.poll() is None
        time.sleep(0.01)
    workers = psutil.Process(process.pid).children()
    listening = {
        socket.laddr.ip for worker in workers for socket in worker.net_connections() if socket.status == "LISTEN"
    }
    process.kill()
    assert listening <= {"127.0.0.1", "::1"}
    assert all(worker.status() == "zombie" for worker in psutil.wait_procs(workers, timeout=10)[1])

    run_stages(together, "train", "train")
    assert "Resuming from checkpoint-" in capfd.readouterr().err
    training, validation = losses(alone)
    assert losses(together) == (pytest.approx(training, rel=2e-3), pytest.approx(validation, rel=2e-3))
    # A middle head's base model is validated before it is tuned. Control tokens start untrained, at a high loss.
    before, after = validation if recipe else (training[0], training[-1])
    assert after < before
    folders = [workspace.trained / "tokens" for workspace in (alone, together)]
    assert float(subprocess.check_output([sys.executable, "-c", COMPARE, *folders])) < 1e-4
