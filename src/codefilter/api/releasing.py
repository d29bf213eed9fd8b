"""For the engineer who releases filters: listing versions, comparing, promoting and rolling back."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from codefilter.api.settings import current_params
from codefilter.installation import require_libraries
from codefilter.workspace import Workspace


def models() -> dict[str, Any]:
    """`{model, versions: [{version, aliases, generator, exact_match, ...}], moves, forgets}`.

    Each of the `moves` and `forgets` has `who`, `when` and `reason`.
    """
    require_libraries("`models`")
    from codefilter.registry import store
    from codefilter.registry.client import open_registry
    from codefilter.registry.promotion_log import history

    with open_registry(Workspace.find(), current_params().registry) as registry:
        log, aliases, versions = history(registry), store.aliases(registry), []
        for version in registry.versions():
            evaluation = registry.evaluation(version)
            arm = evaluation.arms["filter"]
            versions.append(
                {
                    "version": int(version.version),
                    "aliases": sorted(name for name, number in aliases.items() if number == int(version.version)),
                    "created": datetime.fromtimestamp(version.creation_timestamp // 1000, UTC).isoformat(),
                    "generator": evaluation.generator.model,
                    "holds_for": [generator.model for generator in registry.agreeing(version)],
                    **evaluation.model_dump(include={"judge", "split"}),
                    **arm.model_dump(include={"exact_match", "edit_similarity", "tokens"}),
                    "forgotten": registry.forgotten(version),
                }
            )
        moves = [entry.model_dump() for entry in log]
        return {"model": registry.model, "versions": versions, "moves": moves, "forgets": registry.forgets()}


def compare(challenger: str, champion: str = "champion", settings: Sequence[str] = ()) -> dict[str, Any]:
    """What `promote` would weigh if two versions had these roles: `{accepted, checks, ...}`. No alias moves."""
    require_libraries("`compare`")
    from codefilter.registry.client import open_registry
    from codefilter.releasing import promotion

    params = current_params(settings)
    with open_registry(Workspace.find(), params.registry) as registry:
        return promotion.compare(registry, params, challenger, champion)


def promote(
    model: str | None = None,
    dry_run: bool = False,
    override: str | None = None,
    settings: Sequence[str] = (),
    reason: str | None = None,
) -> dict[str, Any]:
    """Make `model`, by default the challenger, the champion if the evidence allows it.

    Returns `{accepted, promoted, checks: [{name, verdict, detail, ...}], ...}`; a refusal raises nothing.
    `override` is a reason to accept a comparison that failed or could not tell. `reason` only goes into the log.
    """
    require_libraries("`promote`")
    from codefilter.registry.client import open_registry
    from codefilter.releasing import promotion

    params = current_params(settings)
    with open_registry(Workspace.find(), params.registry) as registry:
        return promotion.promote(registry, params, model, dry_run, override, reason)


def rollback(reason: str | None = None, dry_run: bool = False) -> dict[str, Any]:
    """Return to the champion before this one: `{from, to, passed_over}`. With none, it raises `BlockedError`."""
    require_libraries("`rollback`")
    from codefilter.registry.client import open_registry
    from codefilter.releasing import promotion

    with open_registry(Workspace.find(), current_params().registry) as registry:
        return promotion.rollback(registry, reason, dry_run)
