"""Training under DeepSpeed ZeRO, in several processes. Only they import DeepSpeed; what they leave is plain weights."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from codefilter.errors import CodeFilterError, InputError
from codefilter.judges.tokens.model import control_tokenizer, prepare_model
from codefilter.judges.tokens.trainer import Job, Samples, fit, save_best, training_record
from codefilter.labeling.tables import Example
from codefilter.params.schema import RuntimeParams
from codefilter.runtime.storage import read_json, write_json

RENDEZVOUS_VARIABLE = "CODEFILTER_RENDEZVOUS_FILE"
RECORD, LOG = "record.json", "processes.log"
STOP_SECONDS = 10


def local_processes(runtime: RuntimeParams, backend: str) -> int:
    return runtime.workers or (torch.cuda.device_count() if backend == "cuda" else 2)


def train_distributed(job: Job, module: Sequence[str], output: Path) -> dict[str, Any]:
    """`module` is a Python module, with its arguments, that calls `train_worker` with this job."""
    if not (job.checkpoints / RECORD).exists():
        _run_processes(job, module)
    tokenizer = control_tokenizer(job.base, job.train.control_head)
    model = prepare_model(job.base, tokenizer, job.train, job.base.precision)
    return read_json(job.checkpoints / RECORD) | save_best(model, tokenizer, job, output)


def train_worker(examples: Iterable[Example], validation: Iterable[Example], job: Job) -> None:
    on_cpu = job.base.backend == "cpu"
    backend = "gloo" if on_cpu else "nccl"
    if not on_cpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    if rendezvous := os.environ.get(RENDEZVOUS_VARIABLE):
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        rank, processes = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        torch.distributed.init_process_group(backend, Path(rendezvous).as_uri(), world_size=processes, rank=rank)
    else:
        torch.distributed.init_process_group(backend)
    if on_cpu:
        from deepspeed.ops import __compatible_ops__

        __compatible_ops__["deepspeed_shm_comm"] = False  # This optional fast path takes minutes to compile.

    tokenizer = control_tokenizer(job.base, job.train.control_head)
    # DeepSpeed keeps its own fp32 copy of each process's share.
    model = prepare_model(job.base, tokenizer, job.train, job.base.precision)
    settings = {"deepspeed": _config(job), "ddp_backend": backend, "optim": "adamw_torch"}
    samples = Samples(examples, validation, tokenizer, job)
    trainer = fit(model, samples, job, torch.distributed.get_world_size(), **settings)
    if trainer.is_world_process_zero():
        write_json(job.checkpoints / RECORD, training_record(trainer))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def _config(job: Job) -> dict[str, Any]:
    zero = {"stage": 3, "stage3_gather_16bit_weights_on_model_save": True}
    from_trainer = ("train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps")
    return {
        "zero_optimization": (zero if job.train.deepspeed == "zero3" else {"stage": 2})
        | {"reduce_bucket_size": "auto"},
        "bf16": {"enabled": job.base.precision == "bf16"},
        "data_types": {"grad_accum_dtype": "fp32"},  # By default it sums gradients in bf16, which drops small ones.
        "gradient_clipping": "auto",
        **dict.fromkeys(from_trainer, "auto"),
    }


def _run_processes(job: Job, module: Sequence[str]) -> None:
    job.checkpoints.mkdir(parents=True, exist_ok=True)
    settings = dict(os.environ) | ({"DS_ACCELERATOR": "cpu"} if job.base.backend == "cpu" else {})
    if launcher := job.runtime.launcher:
        if not shutil.which(launcher[0]):
            raise InputError(f"runtime.launcher starts with {launcher[0]}, which is not a program on this machine.")
        starts = [([*launcher, *module], settings)]
    else:
        # The rendezvous is a file, and traffic stays on loopback. torchrun would listen on every interface.
        count, rendezvous = local_processes(job.runtime, job.base.backend), job.checkpoints / "rendezvous"
        rendezvous.unlink(missing_ok=True)
        settings |= {RENDEZVOUS_VARIABLE: str(rendezvous), "WORLD_SIZE": str(count), "LOCAL_WORLD_SIZE": str(count)}
        settings |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
        settings.setdefault("OMP_NUM_THREADS", str(max(torch.get_num_threads() // count, 1)))
        command = [sys.executable, "-P", "-m", *module]
        starts = [(command, settings | {"RANK": str(rank), "LOCAL_RANK": str(rank)}) for rank in range(count)]

    with (job.checkpoints / LOG).open("wb") as log:
        running = [
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, env=environment)
            for command, environment in starts
        ]
    try:
        while not any(statuses := [process.poll() for process in running]) and None in statuses:
            time.sleep(0.2)
    finally:
        for process in running:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            process.kill()
    if any(statuses) or not (job.checkpoints / RECORD).exists():
        raise CodeFilterError(f"A training process failed: see above, and {job.checkpoints / LOG}.")


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
