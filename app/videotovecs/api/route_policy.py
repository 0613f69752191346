"""What a route declares about its authentication, its body size and its concurrency class.

Middleware applies a policy before routing, and so before any byte of the body is read. A route
without a declaration, and a path without a route, get `DEFAULT_POLICY`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal, TypeVar

from starlette.types import Scope

EndpointT = TypeVar("EndpointT", bound=Callable[..., Any])
FileSizeSetting = Literal["max_upload_bytes", "max_csv_bytes", "max_picture_bytes"]
POLICY_SCOPE_KEY = "videotovecs.route_policy"
_POLICY_ATTRIBUTE = "route_policy"


class Access(Enum):
    BY_METHOD = auto()
    """GET and HEAD need a read key or a write key. Other methods need a write key."""
    READ = auto()
    """A read key suffices, whatever the method."""
    READ_OR_SIGNED_URL = auto()
    SAME_ORIGIN = auto()
    """No key, but the request must come from the user or from one of this server's pages."""
    PUBLIC = auto()


class ConcurrencyClass(Enum):
    """Requests that share one concurrency limit. `api.concurrency` has the limits."""

    TEXT_SEARCH = auto()
    IMAGE_SEARCH = auto()
    SIMILARITY_SEARCH = auto()
    COPY_SEARCH = auto()
    EVALUATION = auto()
    WRITE = auto()
    BULK_WRITE = auto()
    UPLOAD = auto()
    LABEL_IMPORT = auto()
    MEDIA = auto()
    FILE_CHUNK = auto()
    LONG_POLL = auto()


@dataclass(frozen=True, kw_only=True)
class RoutePolicy:
    """An instance is a decorator for an endpoint function, applied below the router's."""

    access: Access = Access.BY_METHOD
    file_size_setting: FileSizeSetting | None = None
    """The setting that limits the file in the body. Without one, the limit for JSON applies."""
    accepts_json: bool = False
    """Whether a JSON body may replace the file. It is buffered, within the limit for JSON."""
    concurrency_class: ConcurrencyClass | None = None
    """By default, a GET route is a class of its own, and any other route is in `WRITE`."""
    is_page: bool = False
    """Whether a link may open it, and a browser without a key is redirected to sign in."""

    def __call__(self, endpoint: EndpointT) -> EndpointT:
        setattr(endpoint, _POLICY_ATTRIBUTE, self)
        return endpoint


DEFAULT_POLICY = RoutePolicy()


def get_endpoint_policy(endpoint: object) -> RoutePolicy:
    policy: RoutePolicy = getattr(endpoint, _POLICY_ATTRIBUTE, DEFAULT_POLICY)
    return policy


def get_request_policy(scope: Scope) -> RoutePolicy:
    policy: RoutePolicy = scope.get(POLICY_SCOPE_KEY, DEFAULT_POLICY)
    return policy
