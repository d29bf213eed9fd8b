"""Moving the champion: forward with evidence, and back along the log."""

from dataclasses import asdict
from typing import Any

from codefilter.audit.evidence import Evidence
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
from codefilter.registry.store import find_version
from codefilter.releasing.margins import Finding
from codefilter.runtime.progress import say
from codefilter.runtime.storage import digest, folder_digests
from codefilter.workspace import Workspace

MAX_REASON = 500


def promote(
    registry: Registry, params: Params, reference: str | None, dry_run: bool, override: str | None
) -> dict[str, Any]:
    """`override` is a reason to go ahead whatever the comparison says. It cannot pass a damaged or barred version."""
    _check_reason(override)
    seen = promotion_log.history(registry)
    champion, version = seen[-1].target if seen else None, find_version(registry, reference or CHALLENGER)
    number = int(version.version)
    challenger, evidence = Evidence.of(registry, version), dict[str, Any]()
    result = {"model": registry.model, "version": number, "champion": champion, "dry_run": dry_run}
    result["forgotten"] = challenger.forgotten
    say_if_barred(number, challenger.forgotten)
    if number == champion:
        return result | {"accepted": True, "promoted": False, "overridden": False, "checks": [], "evidence": {}}

    findings = _preconditions(challenger)
    if all(finding.verdict == "pass" for finding in findings):
        try:
            holder = _to_compare_with(registry, champion)
            compared, evidence = _compare(registry.workspace, params, challenger.bundle, holder)
            findings += compared
        except InputError as error:
            if override is None:
                raise
            findings.append(Finding("comparison", "unsure", str(error)[:MAX_REASON]))
    against = [finding for finding in findings if finding.verdict != "pass"]
    accepted = all(override and finding.can_be_overridden for finding in against)
    details = {"overridden": accepted and bool(against), "checks": list(map(asdict, findings)), "evidence": evidence}
    if accepted and not dry_run:
        if registry.forgotten(registry.numbered(number)):
            raise BlockedError(f"A repository that version {number} learned from was forgotten meanwhile.")
        promotion_log.record(registry, seen, "promote", number, reason=override, **details)
    if accepted:
        _warn_of_another_generator(registry, version, challenger.bundle)
    return result | details | {"accepted": accepted, "promoted": accepted and not dry_run}


def rollback(registry: Registry, reason: str | None, dry_run: bool) -> dict[str, Any]:
    """To the champion before this one, passing over any that is barred or damaged. No model is loaded."""
    _check_reason(reason)
    seen = promotion_log.history(registry)
    *earlier, champion = promotion_log.champions(seen) or [None]
    versions, passed_over = {int(version.version): version for version in registry.versions()}, {}
    for number in (own for own in reversed(earlier) if own is not None and own != champion):
        try:
            bundle = _fit_for_return(registry, versions.get(number))
        except CodeFilterError as error:
            passed_over[number] = str(error)
            say(f"Passing over version {number}. {error}")
            continue
        if not dry_run:
            promotion_log.record(
                registry, seen, "rollback", number, reason=reason, evidence={"passed_over": list(passed_over)}
            )
        _warn_of_another_generator(registry, versions[number], bundle)
        return {"model": registry.model, "from": champion, "to": number, "passed_over": passed_over, "dry_run": dry_run}
    reasons = "".join(f" Version {number}: {reason}" for number, reason in passed_over.items())
    raise BlockedError(f"There is no earlier champion to roll back to.{reasons}")


def _to_compare_with(registry: Registry, champion: int | None) -> Bundle | None:
    """Not a barred champion, which must not keep its place by being better."""
    if champion is None:
        return None
    version = registry.numbered(champion)
    if forgotten := registry.forgotten(version):
        say(f"{barred_notice(champion, forgotten)} Its successor is compared with the baselines instead.")
        return None
    return registry.bundle(version)


def _fit_for_return(registry: Registry, version: Any) -> Bundle:
    """The registry's own copy is checked, since that is what servers will fetch."""
    if version is None:
        raise InputError("It has been deleted.")
    bundle = Evidence.of(registry, version).bundle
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


def _check_reason(reason: str | None) -> None:
    if reason is not None and not 0 < len(reason.strip()) <= MAX_REASON:
        raise InputError(f"Give a reason, of at most {MAX_REASON} characters: it goes into the log.")


def _preconditions(evidence: Evidence) -> list[Finding]:
    problems = {"the bundle verifies": verify(evidence)["problems"]}
    if not problems["the bundle verifies"]:
        provenance = evidence.bundle.provenance
        problems["the gates passed"] = [name for name, gate in provenance["gates"].items() if not gate["passed"]]
        problems["no forgotten repository"] = evidence.forgotten
    return [
        Finding(name, "fail" if own else "pass", "; ".join(own)[:MAX_REASON], False) for name, own in problems.items()
    ]


def _compare(
    workspace: Workspace, params: Params, challenger: Bundle, champion: Bundle | None
) -> tuple[list[Finding], dict[str, Any]]:
    from codefilter.generators.loading import resolve_generator
    from codefilter.releasing.comparison import Comparison
    from codefilter.runtime.cache import open_cache

    if not workspace.labels.is_dir() or not workspace.corpus.is_dir():
        raise InputError("This workspace has no test tasks to compare on. Run `codefilter run` first.")
    known = ModelIdentity.read(workspace.resolved_generator)
    generator = resolve_generator(params.generator, params.prompt.mode, params.runtime, known=known)
    tasks = digest(folder_digests(workspace.tasks))
    findings = [_leakage(workspace, list(filter(None, (challenger, champion))))]
    with open_cache(workspace.results) as cache:
        comparison = Comparison(workspace, params, generator, cache)
        new = comparison.enter(challenger)
        findings += (
            comparison.against_champion(new, comparison.enter(champion))
            if champion
            else comparison.against_baselines(new)
        )
    if digest(folder_digests(workspace.tasks)) != tasks:
        raise BlockedError("A run changed the test tasks during the comparison. Try again when it has ended.")
    evidence = {"tasks": len(new.examples), "tasks_sha256": tasks, "generator": generator.model}
    return findings, evidence | {"generator_fingerprint": generator.fingerprint, "bundle_sha256": challenger.hash}


def _leakage(workspace: Workspace, bundles: list[Bundle]) -> Finding:
    name = "no test repository in training data"
    overlaps = [
        split_overlap(bundle, workspace, "test", training_sketches(bundle.provenance, [workspace]))
        for bundle in bundles
    ]
    copied = {tested: learned for overlap in overlaps for tested, learned in overlap["same_code"].items()}
    if leaked := sorted({tested for overlap in overlaps for tested in overlap["repositories"]}):
        named = (
            tested if copied.get(tested, tested) == tested else f"{tested} (as {copied[tested]})" for tested in leaked
        )
        return Finding(name, "fail", ", ".join(named)[:MAX_REASON])
    if unchecked := sorted({learned for overlap in overlaps for learned in overlap["unchecked"]}):
        detail = f"compared by name only, since neither a sketch nor all their code is here: {', '.join(unchecked)}"
        return Finding(name, "unsure", detail[:MAX_REASON])
    return Finding(name, "pass", "")
