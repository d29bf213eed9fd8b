"""What Tabby's editors call beside `/v1/completions`: health, settings and events."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from codefilter.serving.editor_routes import MODEL_NAME
from codefilter.serving.schemas import TabbyEventBody

router = APIRouter()


@router.get("/v1/health")
async def tabby_health() -> Response:
    """Tabby's health. Its editors pass this reply on to their maker, so it says nothing of this server."""
    # An editor asks for the settings only if no version says that the server is too old to have them.
    return JSONResponse({"model": MODEL_NAME, "device": "unknown", "version": {"git_describe": MODEL_NAME}})


@router.get("/v1beta/server_setting")
async def tabby_settings() -> Response:
    """Asks Tabby's editors to switch their telemetry off."""
    return JSONResponse({"disable_client_side_telemetry": True})


@router.post("/v1/events")
async def tabby_event(body: TabbyEventBody, request: Request) -> Response:
    """Tabby's feedback. An editor also reports on completions from its own cache, so an unknown id is no error."""
    if body.type != "view":
        request.app.state.service.monitor.take_feedback(body.completion_id, accepted=body.type == "select")
    return JSONResponse({})
