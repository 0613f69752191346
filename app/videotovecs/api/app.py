"""The FastAPI application."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware import Middleware
from fastapi.middleware.cors import CORSMiddleware

from videotovecs.api.concurrency import LIMIT_CONCURRENCY, SemaphoreRegistry
from videotovecs.api.exception_handlers import install_exception_handlers
from videotovecs.api.middleware.auth import AuthMiddleware
from videotovecs.api.middleware.body_size_limit import BodySizeLimitMiddleware
from videotovecs.api.middleware.policy_lookup import PolicyLookupMiddleware
from videotovecs.api.middleware.relative_redirects import RelativeRedirectMiddleware
from videotovecs.api.middleware.request_logging import RequestLoggingMiddleware
from videotovecs.api.middleware.unhandled_errors import UnhandledErrorMiddleware
from videotovecs.api.middleware.url_validation import UrlValidationMiddleware
from videotovecs.api.openapi import DocumentedApp
from videotovecs.api.query_validation import validate_query
from videotovecs.api.routes import (
    classifiers,
    clusters,
    copies,
    events,
    features,
    genres,
    health,
    labels,
    media,
    predictions,
    reindex,
    search,
    similar,
    stats,
    uploads,
    videos,
)
from videotovecs.api.session_cookie import SessionCookie
from videotovecs.api.signed_urls import UrlSigner
from videotovecs.services.bootstrap import get_url_signing_secret
from videotovecs.services.context import AppContext

_ROUTE_MODULES = (
    uploads,
    videos,
    media,
    features,
    similar,
    search,
    copies,
    predictions,
    genres,
    labels,
    classifiers,
    clusters,
    events,
    health,
    stats,
    reindex,
)
"""In the order of the API reference."""


def create_app(context: AppContext) -> FastAPI:
    """Return the API without the dashboard. The caller closes `context`."""
    settings, secret = context.settings, get_url_signing_secret(context.database)
    url_signer, session_cookie = UrlSigner(settings, secret), SessionCookie(settings, secret)
    app = DocumentedApp(
        title="VideoToVecs",
        summary="Upload videos, then query for similar videos, genres and clusters.",
        version=version("videotovecs"),
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # The dashboard serves one that works offline.
        redoc_url=None,
    )
    app.state.context = context
    app.state.url_signer, app.state.session_cookie = url_signer, session_cookie
    app.state.semaphores, app.state.watchers_by_collection = SemaphoreRegistry(), {}
    install_exception_handlers(app)
    for module in _ROUTE_MODULES:
        app.include_router(module.router, dependencies=[Depends(validate_query), LIMIT_CONCURRENCY])
    # Outermost first.
    app.user_middleware += [
        Middleware(RequestLoggingMiddleware),
        Middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Location", "Retry-After", "Content-Range", "X-Request-Id"],
        ),
        Middleware(UnhandledErrorMiddleware),
        Middleware(PolicyLookupMiddleware, app.routes),
        Middleware(AuthMiddleware, settings, url_signer, session_cookie),
        Middleware(UrlValidationMiddleware),
        Middleware(BodySizeLimitMiddleware, settings),
        Middleware(RelativeRedirectMiddleware),
    ]
    return app
