"""Adds the dashboard and the API reference to the API's application."""

from typing import Any

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles

from videotovecs.api.concurrency import LIMIT_CONCURRENCY
from videotovecs.dashboard.views import (
    api_docs,
    classifiers,
    clusters,
    library,
    search,
    sign_in,
    status,
    video,
)


class _RevalidatedStaticFiles(StaticFiles):
    """A package's static files. Browsers revalidate them, so an upgrade takes effect at once."""

    def __init__(self, package: str) -> None:
        super().__init__(packages=[(package, "static")])

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "private, no-cache"
        return response


def install_dashboard(app: FastAPI) -> None:
    for view in (library, search, video, clusters, classifiers, status, api_docs):
        app.include_router(view.router, include_in_schema=False, dependencies=[LIMIT_CONCURRENCY])
    # No concurrency limit: a client without a key could hold a permit by sending its form slowly.
    app.include_router(sign_in.router, include_in_schema=False)
    app.mount("/ui/static", _RevalidatedStaticFiles("videotovecs.dashboard"))
    app.mount("/ui/swagger", _RevalidatedStaticFiles("fastapi_offline"))
