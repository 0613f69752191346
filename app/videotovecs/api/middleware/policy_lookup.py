"""Finds the policy of the route that will handle a request, for the middleware that follows."""

from collections.abc import Sequence

from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from videotovecs.api.route_policy import POLICY_SCOPE_KEY, RoutePolicy, get_endpoint_policy


class PolicyLookupMiddleware:
    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        """Starlette creates middleware at startup, when `routes` is complete."""
        self._app = app
        self._matchers = [
            (route.matches, get_endpoint_policy(route.endpoint))
            for route in iter_route_contexts(routes)
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope[POLICY_SCOPE_KEY] = self._find_policy(scope)
        await self._app(scope, receive, send)

    def _find_policy(self, scope: Scope) -> RoutePolicy:
        if scope["method"] == "HEAD":  # The router answers HEAD with the GET route.
            scope = {**scope, "method": "GET"}
        file_size_setting = None
        for match_route, policy in self._matchers:
            match, _ = match_route(scope)
            if match == Match.FULL:
                return policy
            if match == Match.PARTIAL:
                # A file that is sent with the wrong method gets 405, not a misleading 413.
                file_size_setting = file_size_setting or policy.file_size_setting
        return RoutePolicy(file_size_setting=file_size_setting)
