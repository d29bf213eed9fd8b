"""Comparing versions, promoting one that passes its checks, and rolling back along the promotion log."""

from dataclasses import asdict
from typing import Any

from codefilter.audit.artifacts import VersionArtifacts
from codefilter.audit.recovery import training_sketches
from codefilter.audit.verification import verify
from codefilter.bundle.barred import barred_notice, say_if_barred
from codefilter.bundle.bundle import Bundle
from codefilter.errors import BlockedError, CodeFilterError, InputError
from codefilter.evaluation.overlap import split_overlap
from codefilter.generators.identity import ModelIdentity
from codefilter.params.schema import Params
from codefilter.registry import promotion_log
from codefilter.registry.client import BUNDLE_TAG, CHALLENGER, Registry
from codefilter.registry.promotion_log import MAX_REASON_CHARS, check_reason
from codefilter.registry.store import find_version
from codefilter.releasing.margins import CheckResult
from codefilter.runtime.progress import say
from codefilter.runtime.storage import digest, folder_digests
from codefilter.workspace import Workspace


def promote(
    registry: Registry,
    params: Params,
    reference: str | None,
    dry_run: bool,
    override: str | None,
    reason: str | None = None,
) -> dict[str, Any]:
    """`override` is a reason to go ahead whatever the comparison says. It cannot pass a damaged or barred version."""
    check_reason(override)
    check_reason(reason)
    log = promotion_log.history(registry)
    champion, version = log[-1].target if log else None, find_version(registry, reference or CHALLENGER)
    number = int(version.version)
    challenger = VersionArtifacts.of(registry, version)
    result = {"model": registry.model, "version": number, "champion": champion, "dry_run": dry_run}
    result["forgotten"] = challenger.forgotten
    say_if_barred(number, challenger.forgotten)
    if number == champion:
        return result | {"accepted": True, "promoted": False, "overridden": False, "checks": [], "evidence": {}}

    checks, evidence = _weigh(registry, params, challenger, champion, has_override=override is not None)
    not_passed = [check for check in checks if check.verdict != "pass"]
    accepted = all(override and check.can_be_overridden for check in not_passed)
    details = {"overridden": accepted and bool(not_passed), "checks": list(map(asdict, checks)), "evidence": evidence}
    if accepted and not dry_run:
        if registry.forgotten(registry.numbered(number)):
            raise BlockedError(f"A repository that version {number} learned from was forgotten meanwhile.")
        promotion_log.record(registry, log, "promote", number, reason=override or reason, **details)
    if accepted:
        _warn_of_another_generator(registry, version, challenger.bundle)
    return result | details | {"accepted": accepted, "promoted": accepted and not dry_run}


def compare(registry: Registry, params: Params, challenger: str, champion: str) -> dict[str, Any]:
    """What `promote` would weigh if these two versions had these roles."""
    versions = [find_version(registry, reference) for reference in (challenger, champion)]
    new, old = (int(version.version) for version in versions)
    if new == old:
        raise InputError(f"Both name version {new}. `codefilter models` lists the others.")
    artifacts = VersionArtifacts.of(registry, versions[0])
    say_if_barred(new, artifacts.forgotten)
    checks, evidence = _weigh(registry, params, artifacts, old)
    result = {"model": registry.model, "version": new, "against": old, "evidence": evidence}
    return result | {"accepted": all(check.verdict == "pass" for check in checks), "checks": list(map(asdict, checks))}


def rollback(registry: Registry, reason: str | None, dry_run: bool) -> dict[str, Any]:
    """Return to the champion before this one, passing over any that is barred or damaged. No model is loaded."""
    check_reason(reason)
    log = promotion_log.history(registry)
    *earlier, champion = promotion_log.champions(log) or [None]
    versions, passed_over = {int(version.version): version for version in registry.versions()}, {}
    for number in (number for number in reversed(earlier) if number is not None and number != champion):
        try:
            bundle = _rollback_bundle(registry, versions.get(number))
        except CodeFilterError as error:
            passed_over[number] = str(error)
            say(f"Passing over version {number}. {error}")
            continue
        if not dry_run:
            evidence = {"passed_over": list(passed_over)}
            promotion_log.record(registry, log, "rollback", number, reason=reason, evidence=evidence)
        _warn_of_another_generator(registry, versions[number], bundle)
        return {"model": registry.model, "from": champion, "to": number, "passed_over": passed_over, "dry_run": dry_run}
    reasons = "".join(f" Version {number}: {reason}" for number, reason in passed_over.items())
    raise BlockedError(f"There is no earlier champion to roll back to.{reasons}")


def _weigh(
    registry: Registry, params: Params, challenger: VersionArtifacts, champion: int | None, has_override: bool = False
) -> tuple[list[CheckResult], dict[str, Any]]:
    """The checks and their evidence. With an override, a comparison that cannot be run counts as unsure."""
    checks = _preconditions(challenger)
    if any(check.verdict != "pass" for check in checks):
        return checks, {}
    try:
        champion_bundle = _champion_to_beat(registry, champion)
        compared, evidence = _compare(registry.workspace, params, challenger.bundle, champion_bundle)
    except InputError as error:
        if not has_override:
            raise
        return [*checks, CheckResult("comparison", "unsure", str(error)[:MAX_REASON_CHARS])], {}
    return checks + compared, evidence


def _champion_to_beat(registry: Registry, champion: int | None) -> Bundle | None:
    """The champion's bundle, unless it is barred: then it must not keep its place by being better."""
    if champion is None:
        return None
    version = registry.numbered(champion)
    if forgotten := registry.forgotten(version):
        say(f"{barred_notice(champion, forgotten)} Its successor is compared with the baselines instead.")
        return None
    return registry.bundle(version)


def _rollback_bundle(registry: Registry, version: Any) -> Bundle:
    """A version's bundle, if it may serve again. The registry's copy is checked, since servers will fetch that."""
    if version is None:
        raise InputError("It has been deleted.")
    bundle = VersionArtifacts.of(registry, version).bundle
    if bundle.hash != version.tags.get(BUNDLE_TAG):
        raise InputError("Its bundle is not the one that was registered.")
    bundle.verified()
    if forgotten := registry.forgotten(version):
        raise InputError(f"It is barred: it learned from {', '.join(forgotten)}, now forgotten.")
    return bundle


def _warn_of_another_generator(registry: Registry, version: Any, bundle: Bundle) -> None:
    if (path := registry.workspace.resolved_generator).exists():
        generator = ModelIdentity.read(path)
        if not registry.holds_for(version, bundle, generator):
            say(
                f"Version {version.version} was not labelled for today's {generator.model}. A server in front of that "
                "generator refuses it, unless `codefilter agree` passes or it runs with --insist."
            )


def _preconditions(artifacts: VersionArtifacts) -> list[CheckResult]:
    """The checks that no override can pass."""
    problems = {"the bundle verifies": verify(artifacts)["problems"]}
    if not problems["the bundle verifies"]:
        gates = artifacts.bundle.provenance.gates
        problems["the gates passed"] = [name for name, verdict in gates.items() if not verdict.passed]
        problems["no forgotten repository"] = artifacts.forgotten
    return [
        CheckResult(name, "fail" if found else "pass", "; ".join(found)[:MAX_REASON_CHARS], can_be_overridden=False)
        for name, found in problems.items()
    ]


def _compare(
    workspace: Workspace, params: Params, challenger: Bundle, champion: Bundle | None
) -> tuple[list[CheckResult], dict[str, Any]]:
    from codefilter.generators.loading import resolve_generator
    from codefilter.releasing.comparison import Comparison
    from codefilter.runtime.cache import open_cache

    if not workspace.labels.is_dir() or not workspace.corpus.is_dir():
        raise InputError("This workspace has no test tasks to compare on. Run `codefilter run` first.")
    known = ModelIdentity.read(workspace.resolved_generator)
    generator = resolve_generator(params.generator, params.prompt.mode, params.runtime, known=known)
    tasks = digest(folder_digests(workspace.tasks))
    checks = [_leakage(workspace, list(filter(None, (challenger, champion))))]
    with open_cache(workspace.results) as cache:
        comparison = Comparison(workspace, params, generator, cache)
        new = comparison.run_filter(challenger)
        if champion:
            checks += comparison.against_champion(new, comparison.run_filter(champion))
        else:
            checks += comparison.against_baselines(new)
    if digest(folder_digests(workspace.tasks)) != tasks:
        raise BlockedError("A run changed the test tasks during the comparison. Try again when it has ended.")
    evidence = {"tasks": len(new.examples), "tasks_sha256": tasks, "generator": generator.model}
    return checks, evidence | {"generator_fingerprint": generator.fingerprint, "bundle_sha256": challenger.hash}


def _leakage(workspace: Workspace, bundles: list[Bundle]) -> CheckResult:
    name = "no test repository in training data"
    overlaps = [
        split_overlap(bundle, workspace, "test", training_sketches(bundle.provenance, [workspace]))
        for bundle in bundles
    ]
    copied = {tested: learned for overlap in overlaps for tested, learned in overlap.same_code.items()}
    if leaked := sorted({tested for overlap in overlaps for tested in overlap.repositories}):
        named = (test if copied.get(test, test) == test else f"{test} (as {copied[test]})" for test in leaked)
        return CheckResult(name, "fail", ", ".join(named)[:MAX_REASON_CHARS])
    if unchecked := sorted({learned for overlap in overlaps for learned in overlap.unchecked}):
        detail = f"compared by name only, since neither a sketch nor all their code is here: {', '.join(unchecked)}"
        return CheckResult(name, "unsure", detail[:MAX_REASON_CHARS])
    return CheckResult(name, "pass", "")
