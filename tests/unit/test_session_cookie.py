"""When the session cookie authenticates a request."""

import time

import pytest
from fastapi import FastAPI
from starlette.testclient import TestClient

from videotovecs.api.middleware.auth import AuthMiddleware
from videotovecs.api.middleware.policy_lookup import PolicyLookupMiddleware
from videotovecs.api.route_policy import Access, RoutePolicy
from videotovecs.api.session_cookie import SESSION_LIFETIME_S, SessionCookie
from videotovecs.api.signed_urls import UrlSigner
from videotovecs.settings import Settings

WRITE_KEY, READ_KEY = "write-7c1e94b0d25a63f8", "read-3d8a60f1c94b27e5"
OWN_ORIGIN, OTHER_PORT = "http://testserver", "http://testserver:3000"
LINK_HEADERS = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document", "Accept": "text/html"}


def create_protected_client(api_keys=(WRITE_KEY,), secret=b"secret"):
    """Return a client of empty routes behind the middleware, and the SessionCookie."""
    settings = Settings(api_keys=list(api_keys), read_keys=[READ_KEY])
    app, cookie = FastAPI(), SessionCookie(settings, secret)
    app.post("/ui/sign-in")(RoutePolicy(access=Access.SAME_ORIGIN)(lambda: None))
    app.get("/ui/{page}")(RoutePolicy(is_page=True)(lambda: None))
    app.api_route("/{path:path}", methods=["GET", "POST", "DELETE"])(lambda: None)
    app.add_middleware(AuthMiddleware, settings, UrlSigner(settings, secret), cookie)
    app.add_middleware(PolicyLookupMiddleware, app.routes)
    return TestClient(app, follow_redirects=False), cookie


def send_with_cookie(key, method="GET", path="/videos", headers=(), **server):
    client, cookie = create_protected_client(**server)
    client.cookies.set(cookie.name, create_protected_client()[1].create_value(key))
    return client.request(method, path, headers=dict(headers))


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("DELETE", "/videos/1", {"Sec-Fetch-Site": "same-origin"}, 200),
        ("DELETE", "/videos/1", {"Origin": OWN_ORIGIN}, 200),
        ("DELETE", "/videos/1", {}, 401),
        ("POST", "/videos", {"Origin": OTHER_PORT}, 401),
        ("POST", "/videos", {"Origin": "null"}, 401),
        ("POST", "/videos", {"Sec-Fetch-Site": "same-site"}, 401),
        ("POST", "/videos", LINK_HEADERS, 401),
        ("GET", "/videos", {"Origin": OTHER_PORT}, 401),
        ("GET", "/videos", {"Sec-Fetch-Site": "same-site"}, 401),
        ("GET", "/videos", LINK_HEADERS, 401),
        ("GET", "/ui/status", LINK_HEADERS, 200),
        ("GET", "/ui/status", LINK_HEADERS | {"Sec-Fetch-Dest": "iframe"}, 303),
        ("POST", "/ui/sign-in", {"Origin": OTHER_PORT}, 403),
    ],
)
def test_it_is_accepted_only_from_first_party_pages(method, path, headers, status):
    assert send_with_cookie(WRITE_KEY, method, path, headers).status_code == status


def test_what_it_opens_cannot_be_embedded_by_other_origins():
    assert send_with_cookie(WRITE_KEY).headers["cross-origin-resource-policy"] == "same-origin"


def test_a_read_keys_cookie_only_reads():
    assert send_with_cookie(READ_KEY).status_code == 200
    assert (
        send_with_cookie(READ_KEY, "DELETE", "/videos/1", {"Origin": OWN_ORIGIN}).status_code == 403
    )


def test_only_revoking_its_own_key_invalidates_it():
    assert send_with_cookie(WRITE_KEY, api_keys=["another"]).status_code == 401
    assert send_with_cookie(READ_KEY, api_keys=["another"]).status_code == 200


def test_another_library_with_the_same_key_refuses_it():
    assert send_with_cookie(WRITE_KEY, secret=b"another").status_code == 401


def test_it_expires_and_cannot_be_extended(monkeypatch):
    _, cookie = create_protected_client()
    value, later = cookie.create_value(WRITE_KEY), time.time() + SESSION_LIFETIME_S + 1
    assert cookie.find_key(value) == WRITE_KEY
    assert cookie.find_key(f"9{value}") is None
    monkeypatch.setattr(time, "time", lambda: later)
    assert cookie.find_key(value) is None


def test_only_pages_in_a_browser_are_redirected_to_the_sign_in():
    client, _ = create_protected_client()
    response = client.get("/ui/search?q=dog", headers={"Accept": "text/html"})
    assert response.headers["location"] == "/ui/sign-in?next=%2Fui%2Fsearch%3Fq%3Ddog"
    assert client.get("/ui/search").status_code == 401
    assert client.get("/videos", headers={"Accept": "text/html"}).status_code == 401
