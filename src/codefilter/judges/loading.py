"""Loading a bundle's judge, by its entry in `components.JUDGES`."""

from importlib import import_module

from codefilter.bundle.bundle import Bundle
from codefilter.components import JUDGES
from codefilter.errors import InputError
from codefilter.generators.identity import ModelIdentity
from codefilter.generators.interface import Generator
from codefilter.generators.loading import load_generator
from codefilter.generators.local import hardware
from codefilter.installation import MODEL_LIBRARIES, require_libraries
from codefilter.judges.interface import Judge, JudgeConfig
from codefilter.params.schema import Policy, RuntimeParams


def load_judge(bundle: Bundle, name: str, policy: Policy, runtime: RuntimeParams, model: Generator | None) -> Judge:
    """`model` is the judge's language model, if it has one and the caller already runs it."""
    entry, manifest = JUDGES[name], bundle.manifest
    if entry.is_language_model and model is None:
        model = _load_token_model(bundle, runtime)
    config = JudgeConfig(name, bundle.folder / entry.folder, manifest.prompt, policy, manifest.base_model, model)
    return import_module(f"codefilter.judges.{entry.folder}.judge").load(config)


def token_model(bundle: Bundle, runtime: RuntimeParams) -> ModelIdentity:
    """The bundle's control-token model, as a generator on this machine."""
    base = bundle.manifest.base_model
    if base is None:
        raise InputError("This bundle has no control-token model: add tokens to train.judges, and run again.")
    require_libraries("The control-token model", MODEL_LIBRARIES, "The light judge does without them.")
    entry = next(JUDGES[name] for name in bundle.manifest.policies if JUDGES[name].is_language_model)
    folder = bundle.folder / entry.folder
    precision = "fp32" if base.precision == "fp32" else hardware.fastest_precision(runtime.device)
    placement = {"precision": precision, "backend": hardware.device_type(runtime.device)}
    return base.tuned_into(folder).model_copy(update=placement)


def _load_token_model(bundle: Bundle, runtime: RuntimeParams) -> Generator:
    """On `runtime.judge_server` if that is set, provided that the server answers as the bundle's weights do."""
    model = token_model(bundle, runtime)
    if not runtime.judge_server:
        return load_generator(model, runtime)
    if not bundle.manifest.has_control_tokens:
        raise InputError(
            "This judge reads a middle layer, which a server does not give. Unset runtime.judge_server, or train with "
            "the paper's method: train.control_head=output, train.method=full and train.tuned_layers=null."
        )
    from codefilter.generators.remote import served_as

    probed = model.model_copy(update={"probes": bundle.manifest.token_model_probes})
    return served_as(probed, runtime.judge_server, runtime)
