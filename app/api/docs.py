"""The OpenAPI document and Swagger UI, which loads nothing from other hosts."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from whyrec.replies import Problem

_KEY_SCHEME = {"type": "http", "scheme": "bearer", "description": "A key with the scope that the route names."}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Add what routes refer to by name, and FastAPI therefore cannot find."""
    problem = Problem.model_json_schema(mode="serialization", ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    document["components"]["securitySchemes"] = {"key": _KEY_SCHEME}
    return document


def install(app: FastAPI) -> None:
    app.mount("/docs/static", StaticFiles(directory=Path(__file__).parent / "static" / "swagger", follow_symlink=True))

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        prefix = request.scope["root_path"]
        return get_swagger_ui_html(
            openapi_url=f"{prefix}/openapi.json",
            title="whyrec API",
            swagger_js_url=f"{prefix}/docs/static/swagger-ui-bundle.js",
            swagger_css_url=f"{prefix}/docs/static/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={"validatorUrl": None},
        )
