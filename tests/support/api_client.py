"""An HTTP client for a service on the loopback interface."""

import weakref
from pathlib import Path

import httpx

from tests.support.polling import wait_until

LONG_POLL_S = 600
REQUEST_TIMEOUT_S = LONG_POLL_S + 60
MAX_PAGE_SIZE = 200


def get_problem(response):
    """Return the status code and the error code of an error response."""
    assert response.headers["content-type"] == "application/problem+json"
    return response.status_code, response.json()["code"]


class ServiceClient(httpx.Client):
    def __init__(self, port, key=None):
        # The URL is plain HTTP, so loading the CA certificates would only cost time.
        transport = httpx.HTTPTransport(trust_env=False, verify=False)
        super().__init__(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=REQUEST_TIMEOUT_S,
            trust_env=False,
            transport=transport,
        )
        # Unlike `close`, this leaves the client usable for a service that restarts.
        self.close_connections = transport.close
        weakref.finalize(self, transport.close)

    def get_json(self, path, **params):
        return self.get(path, params=params or None).raise_for_status().json()

    def upload_video(self, path, wait=LONG_POLL_S, **fields):
        """Return the response, whatever its status code."""
        with Path(path).open("rb") as file:
            return self.post("/videos", params={"wait": wait}, files={"file": file}, data=fields)

    def add_video(self, path, **fields):
        """Upload a file, assert that it becomes ready, and return the video."""
        video = self.upload_video(path, **fields).raise_for_status().json()
        assert video["status"] == "ready", video
        return video

    def register_source(self, path, wait=LONG_POLL_S, **fields):
        """Index a file in place. Return the response, whatever its status code."""
        body = {"source_url": path.as_uri(), **fields}
        return self.post("/videos", params={"wait": wait}, json=body)

    def wait_for_video(self, video):
        """Return the video once it is ready or failed."""
        return self.get_json(f"/videos/{video['id']}", wait=LONG_POLL_S)

    def iterate_videos(self, **params):
        cursor = ""
        while cursor is not None:
            page = self.get_json("/videos", **{"limit": MAX_PAGE_SIZE, **params}, cursor=cursor)
            yield from page["items"]
            cursor = page["next_cursor"]

    def list_events(self, cursor=""):
        return [event for page in self._iterate_event_pages(cursor) for event in page["items"]]

    def get_last_cursor(self):
        cursors = [page["next_cursor"] for page in self._iterate_event_pages("")]
        return cursors[-1] if cursors else ""

    def wait_until_idle(self, timeout_s=300):
        """Wait until no queue has a waiting or a running job."""

        def are_queues_empty():
            queues = self.get_json("/stats")["queue"]["by_name"].values()
            return not any(queue["waiting"] or queue["running"] for queue in queues)

        wait_until(are_queues_empty, timeout_s)

    def _iterate_event_pages(self, cursor):
        while (page := self.get_json("/events", cursor=cursor))["items"]:
            yield page
            cursor = page["next_cursor"]
