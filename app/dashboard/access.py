"""Who may see a page. The cookie holds an API key, so scopes and revocation work as they do for the API."""

import hmac
import logging
import re
from collections.abc import Callable, Coroutine, Set
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from whyrec.api import problems
from whyrec.api.confinement import admit
from whyrec.api.lanes import in_lane
from whyrec.dashboard.rendering import link, templates
from whyrec.replies import Problem
from whyrec.serving.replica import Replica
from whyrec.store import datasets, models
from whyrec.store.database import Store
from whyrec.store.datasets import Dataset
from whyrec.store.grants import Grant
from whyrec.store.jobs import Job
from whyrec.store.models import StoredModel

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # an address holds a basket
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# htmx then leaves the page as it is, and shows the message over it.
AS_NOTICE = {
    "HX-Retarget": "#notice",
    "HX-Reswap": "innerHTML show:none",
    "HX-Reselect": "div",
    "HX-Push-Url": "false",
}
# After signing in, a download leads to the page that offers it.
_PAGES_OF_FILES = {
    "/dashboard/rules/export": "/dashboard/rules",
    "/dashboard/evaluations/manifest": "/dashboard/evaluations/runs",
}
# Users' text cannot match, as its quotes are escaped.
_OWN_ADDRESS = re.compile(r"""\s(?:href|src|action|formaction|hx-[\w:-]+)=["'](?=/(?!/))""")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Visit:
    """One request from a browser."""

    request: Request

    @property
    def replica(self) -> Replica:
        replica: Replica = self.request.app.state.replica
        return replica

    @property
    def store(self) -> Store:
        return self.replica.store

    @property
    def origin(self) -> str:
        """As the browser sees it: a proxy in front may have taken the TLS off."""
        headers = self.request.headers
        signs = self.request.url.scheme, headers.get("x-forwarded-proto", ""), headers.get("hx-current-url", "")
        is_secure = any(sign.startswith("https") for sign in signs)
        host = headers.get("x-forwarded-host", self.request.url.netloc).partition(",")[0]
        return f"{'https' if is_secure else 'http'}://{host}"

    @property
    def prefix(self) -> str:
        """The path under which a proxy shows the service. Pages and redirects get it added on their way out."""
        return str(self.request.scope["root_path"])

    @property
    def path(self) -> str:
        return self.request.url.path.removeprefix(self.prefix)

    @property
    def place(self) -> str | None:
        """The page that the person is on or asks for, to return to after signing in. None for the start."""
        address = urlsplit(self.request.headers.get("hx-current-url", "") if self.is_partial else str(self.request.url))
        path = address.path.removeprefix(self.prefix) or "/"
        place = _PAGES_OF_FILES.get(path, path) + (f"?{address.query}" if address.query else "")
        return None if place == "/" else place

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies between ports, so a demo would else sign its user out of the server beside it."""
        return f"whyrec{self.request.url.port or ''}"

    @property
    def key(self) -> str:
        return self.request.cookies.get(self.cookie_name, "")

    @property
    def grant(self) -> Grant:
        """A stranger's has no scope, and reaches nothing."""
        return (self.replica.grant_of(self.key) if self.key else None) or Grant(datasets=())

    @property
    def scopes(self) -> Set[str]:
        return self.grant.scopes

    @property
    def csrf_token(self) -> str:
        return hmac.new(self.key.encode(), b"csrf", "sha256").hexdigest()

    @property
    def is_partial(self) -> bool:
        headers = self.request.headers
        return "hx-request" in headers and "hx-history-restore-request" not in headers

    def datasets(self) -> list[Dataset]:
        """Those that the key reaches."""
        return [one for one in datasets.listed(self.store) if self.grant.reaches_dataset(one.name)]

    def models(self) -> list[StoredModel]:
        """Those that the key reaches."""
        return [one for one in models.listed(self.store) if self.grant.reaches_model(one.name)]

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise HTTPException(403, f"This needs a key with the scope {scope!r}, which yours lacks.")

    def page(self, template: str, /, **values: Any) -> Response:
        html = templates.get_template(template).render(values, visit=self, scopes=self.scopes)
        return HTMLResponse(_OWN_ADDRESS.sub(rf"\g<0>{self.prefix}", html) if self.prefix else html)

    def go_to(self, address: str) -> Response:
        """Load a whole page."""
        return Response(headers={"HX-Redirect": address}) if self.is_partial else RedirectResponse(address, 303)

    def follow(self, job: Job) -> Response:
        return self.go_to(f"/dashboard/jobs/{job.id}")

    def show_change(self) -> Response:
        """After a write: it holds on this replica at once, and the page is loaded again."""
        self.replica.refresh()
        return Response(headers={"HX-Refresh": "true"})


async def _visit(request: Request) -> Visit:
    return Visit(request)


VisitDep = Annotated[Visit, Depends(_visit)]


def page_router(scope: str | None) -> APIRouter:
    """Routes that check the cookie and the CSRF token before they read a body, and show their errors as pages."""

    class PageRoute(APIRoute):
        def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
            super().__init__(path, in_lane(endpoint, options["methods"]), **options)

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                visit = Visit(request)
                try:
                    refusal = _turn_away(visit, scope)
                    if scope and not refusal:
                        await admit(request, self.endpoint, visit.grant, scope)
                    response = refusal or await handle(request)
                except ClientDisconnect:
                    raise
                except Exception as error:
                    response = _error_page(visit, error)
                response.headers.update(_HEADERS)
                return response

            return guarded

    return APIRouter(route_class=PageRoute, include_in_schema=False)


def _turn_away(visit: Visit, scope: str | None) -> Response | None:
    request = visit.request
    if scope and not visit.scopes:
        return visit.go_to(link("/dashboard/sign-in", then=visit.place))
    # No other site can make a browser send a header, so this also guards signing in, when there is no key yet.
    token = request.headers.get("x-csrf-token", "")
    if request.method != "GET" and not hmac.compare_digest(token.encode(), visit.csrf_token.encode()):
        raise HTTPException(403, "This page is from an earlier sign-in, or from another site. Reload it.")
    if visit.path == "/" and not request.url.query and "read" in visit.scopes and scope not in visit.scopes:
        return visit.go_to("/dashboard/rules")
    if scope:
        visit.require(scope)
    return None


def _error_page(visit: Visit, error: Exception) -> Response:
    request_id = visit.request.scope["request_id"]
    if not isinstance(error, problems.EXPECTED):
        log.error("Request %s failed", request_id, exc_info=error)
    problem = Problem.model_validate_json(bytes(problems.response_for(error, request_id).body))
    response = visit.page("notice.html" if visit.is_partial else "error.html", problem=problem)
    response.status_code = problem.status
    response.headers.update(AS_NOTICE)
    return response


class Assets(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        """Browsers ask again each time, and so never pair new pages with old scripts."""
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "no-cache"
        return response
