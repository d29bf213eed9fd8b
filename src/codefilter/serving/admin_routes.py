"""The routes for whoever runs the server: its status, its metrics and its switch."""

from collections.abc import Iterator
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from codefilter.runtime.progress import say
from codefilter.serving.monitor import LABELS, STEPS
from codefilter.serving.releases import Release
from codefilter.serving.requests import RequestError
from codefilter.serving.schemas import SwitchBody
from codefilter.serving.service import Service
from codefilter.serving.shadow import COUNTS

SHADOW_LABELS = ("served", "shadow")

router = APIRouter()
pages = Environment(loader=PackageLoader("codefilter.serving"), autoescape=True, undefined=StrictUndefined)


@router.get("/health")
async def health(request: Request) -> Response:
    """It needs no key."""
    return JSONResponse({"status": "ok", "model_version": request.state.release.version})


@router.get("/v1/status")
async def status(request: Request) -> Response:
    """What the status page shows, for the repositories that the key opens."""
    return JSONResponse(_status(request))


@router.get("/", include_in_schema=False)
@router.get("/status", include_in_schema=False)
async def page(request: Request) -> Response:
    template = pages.get_template("status.html")
    return HTMLResponse(template.render(status=_status(request), steps=STEPS, is_admin=request.state.grant.is_admin))


@router.get("/status.js", include_in_schema=False)
async def script() -> Response:
    source = files("codefilter.serving").joinpath("templates", "status.js").read_bytes()
    return Response(source, media_type="text/javascript")


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    service = _require_admin(request)
    state = SimpleNamespace(collect=lambda: _state_metrics(service, request.state.release))
    return Response(generate_latest(service.monitor.registry) + generate_latest(state), media_type=CONTENT_TYPE_LATEST)


@router.put("/v1/filter")
async def switch(body: SwitchBody, request: Request) -> Response:
    """With the filter off, the generator gets the in-file context alone."""
    service = _require_admin(request)
    if service.filtering != body.enabled:
        say(f"Filtering is switched {'on' if body.enabled else 'off'}.")
    service.filtering = body.enabled
    return JSONResponse({"enabled": body.enabled, "model_version": request.state.release.version})


def _require_admin(request: Request) -> Service:
    if not request.state.grant.is_admin:
        raise RequestError(403, "This needs a key that is not limited to some repositories.")
    return request.app.state.service


def _status(request: Request) -> dict[str, Any]:
    service, release, grant = request.app.state.service, request.state.release, request.state.grant
    snapshots = {name: release.indexes[name].snapshot for name in grant.repositories}
    problems = [tracker.problem for tracker in service.trackers if tracker.problem and grant.is_admin]
    problems += [f"The repository {name} cannot be read." for name in snapshots if not snapshots[name].is_readable]
    if service.tracker.forgotten and not grant.is_admin:  # Such a key may not see other repositories' names.
        problems.append("This filter is barred: it learned from a repository that is now forgotten.")
    if not release.is_validated:
        problems.append("This filter is not known to hold for this generator.")
    return {
        "model_version": release.version,
        "judge": release.filter.judge_name,
        "generator": release.request_builder.model.model,
        "filtering": service.filtering,
        "deadline_ms": round(1000 * release.deadline_seconds),
        "has_evaluation": release.evaluated is not None,
        "problems": problems,
        "repositories": {name: {"files": len(snapshot.contents.files)} for name, snapshot in snapshots.items()},
        "indexing": [name for name, snapshot in snapshots.items() if snapshot.is_building],
        "traffic": service.monitor.traffic(release, None if grant.is_admin else grant.repositories),
        "shadow": service.shadow.report() if service.shadow and grant.is_admin else None,
    }


def _state_metrics(service: Service, release: Release) -> Iterator[Metric]:
    def gauge(name: str, description: str, labels: tuple[str, ...], values: dict[Any, float]) -> Metric:
        family = GaugeMetricFamily(f"codefilter_{name}", description, labels=labels)
        for label_values, value in values.items():
            family.add_metric(label_values, value)
        return family

    comparisons = service.monitor.drift(release).items()
    drift = {(*labels, row.measure): float(row.has_drifted) for labels, rows in comparisons for row in rows}
    indexed = {(name,): float(len(index.snapshot.contents.files)) for name, index in release.indexes.items()}
    has_problem = any(tracker.problem for tracker in service.trackers)
    served = release.version, release.filter.judge_name
    yield gauge("release", "What is being served.", ("version", "judge"), {served: 1})
    yield gauge("release_problem", "1 while the registry is down or a version is refused.", (), {(): has_problem})
    yield gauge("filtering", "0 while the filter is switched off.", (), {(): service.filtering})
    yield gauge("indexed_files", "Files that can be offered.", ("repository",), indexed)
    yield gauge("drift", "1 where live traffic differs from the evaluation.", (*LABELS, "measure"), drift)
    if service.shadow and service.shadow.versions:
        for name in COUNTS:
            family = CounterMetricFamily(f"codefilter_shadow_{name}", "Of sampled requests.", labels=SHADOW_LABELS)
            family.add_metric(service.shadow.versions, service.shadow.counts[name])
            yield family
