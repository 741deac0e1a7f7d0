"""The web UI as an ASGI application."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from ketch.frontends.server import failures, guards
from ketch.frontends.server.hub import Hub
from ketch.frontends.web.actions import Actions
from ketch.frontends.web.completing import Completer
from ketch.frontends.web.login import Logins
from ketch.frontends.web.pages import Pages
from ketch.frontends.web.rendering import STATIC
from ketch.frontends.web.settings import SettingsPanel
from ketch.frontends.web.views import Views


def build(hub: Hub, hosts: guards.Hosts, password: str) -> ASGIApp:
    logins, views = Logins(password, hosts.port), Views(hub)
    pages, actions = Pages(hub, views, logins), Actions(hub, views)
    routes = [
        Route("/health", _health),
        Mount("/static", StaticFiles(directory=STATIC)),
        Route("/login", logins.log_in, methods=["GET", "POST"]),
        Route("/logout", logins.log_out, methods=["POST"]),
        Route("/settings", SettingsPanel(hub).serve, methods=["GET", "POST"]),
        Route("/", pages.home),
        Route("/s/{id}", pages.session),
        Route("/s/{id}/events", pages.stream),
        Route("/s/{id}/earlier", pages.earlier),
        Route("/s/{id}/complete", Completer(hub).complete),
        Route("/s/{id}/agents/{agent}", pages.agent_transcript),
        Route("/s/{id}/agents/{agent}/diff", pages.agent_diff),
    ]
    for action in (actions.send, actions.control, actions.rename, actions.fork, actions.delete):
        routes.append(Route(f"/s/{{id}}/{action.__name__}", action, methods=["POST"]))
    app = Starlette(routes=routes, exception_handlers=failures.HANDLERS)
    app.router.redirect_slashes = False
    return guards.Guard(app, hosts, logins.turn_away)


async def _health(_request: Request) -> Response:
    return failures.json_response({"status": "ok"})
