"""The API process."""

import gc
from collections.abc import Callable
from contextlib import closing

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from videotovecs.api.app import create_app
from videotovecs.network import check_bind_address
from videotovecs.services.bootstrap import check_library
from videotovecs.services.context import AppContext
from videotovecs.settings import Settings

_KEEP_ALIVE_TIMEOUT_S = 75
"""Above the usual 60 s of reverse proxies, so that the proxy closes an idle connection first."""
_SHUTDOWN_TIMEOUT_S = 3
_GC_ALLOCATION_THRESHOLD = 20_000
"""A page allocates thousands of objects, and reference counting frees nearly all of them."""


def run_api_server(
    settings: Settings, host: str, port: int, install_dashboard: Callable[[FastAPI], None]
) -> None:
    """Serve until a signal arrives. `install_dashboard` adds the routes of the layer above."""
    check_bind_address(settings, host, port)
    with closing(AppContext(settings)) as context:
        check_library(context.database, settings)
        threadpool_limits(1)  # Requests run concurrently, and the matrices of each are small.
        app = create_app(context)
        install_dashboard(app)
        app.openapi()  # Cached, so that the first request does not wait for it.
        gc.freeze()  # A full collection would traverse all imported objects during a request.
        gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
        uvicorn.run(
            app,
            host=host,
            port=port,
            log_config=None,
            access_log=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_TIMEOUT_S,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
        )
