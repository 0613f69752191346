"""Every read that users make, and its time, SQL statements and bytes."""

from unittest import mock

import numpy as np
import psycopg
from fastapi.testclient import TestClient

from benchmarks.measurement import time_call
from videotovecs.api.app import create_app
from videotovecs.dashboard.app import install_dashboard

QUERY_TEXTS = [
    f"{subject} {location}"
    for subject in ("a dog", "a woman", "two men", "a cartoon", "a car", "a child")
    for location in ("on a beach", "in a kitchen", "on a stage", "in a street", "at a desk")
]
VIDEO_PATHS = (
    "/videos/{id}",
    "/videos/{id}/category",
    "/videos/{id}/shots",
    "/videos/{id}/features",
    "/videos/{id}/features?format=npz",
    "/videos/{id}/similar",
    "/videos/{id}/similar?metric=dffm",
    "/videos/{id}/similar?exclude_copies=true",
    "/videos/{id}/copies",
    "/ui/videos/{id}",
    "/ui/videos/{id}/copies",
)
MEDIA_PATHS = ("/videos/{id}/thumbnail", "/videos/{id}/keyframes/0")
FILTERS = (
    "genre={a_genre}",
    "label=odd",
    "object=dog",
    "cluster={cluster}",
    'metadata={{"source":7}}',
)
LIBRARY_PATHS = (
    *(f"/videos/{{id}}/similar?{query}" for query in FILTERS),
    "/videos",
    "/videos?limit=200",
    "/videos?include=category",
    "/videos?include=category&{fifty_ids}",
    "/videos?include=category&needs_review=true",
    *(f"/videos?include=category&{query}" for query in FILTERS),
    "/videos?status=failed",
    "/videos?sha256={sha256}",
    "/search?q={text}",
    "/search?q={text}&limit=11",  # The API caches the vector of each text.
    *(f"/search?q={{text}}&{query}" for query in FILTERS),
    "/genres",
    "/classifiers",
    "/classifiers/{classifier}",
    "/clusters",
    "/clusters?members=5",
    "/clusterings/{clustering}",
    "/events",
    "/stats",
    "/metrics",
    "/health",
    "/ready",
    "/openapi.json",
    "/docs",
    "/",
    "/?genre={a_genre}",
    "/?needs_review=true",
    "/ui/search?q={text}",
    "/ui/clusters",
    "/ui/models",
    "/ui/status",
)


def count_statements(client, path):
    """Return the number of SQL statements that an API in this process runs for `path`."""
    execute = psycopg.Cursor.execute
    with mock.patch.object(psycopg.Cursor, "execute", autospec=True, side_effect=execute) as spy:
        client.get(path).raise_for_status()
    return spy.call_count


def report_latency(service, templates, samples):
    """Fill each template with each sample. The first one warms up, and is not reported."""
    print(f"{'median':>7}{'p95':>7}{'SQL':>5}{'kB':>7}  (times in ms)")
    app = create_app(service.context)
    install_dashboard(app)
    with TestClient(app, "http://localhost") as client:
        for template in templates:
            paths = [template.format(**sample) for sample in samples]
            calls = [time_call(service.api.get, path) for path in paths]
            size_kb = (
                np.median([len(call.result.raise_for_status().content) for call in calls]) / 1000
            )
            median, p95 = np.percentile([call.duration_s for call in calls[1:]], [50, 95]) * 1000
            statement_count = count_statements(client, paths[0])
            print(
                f"{median:7.0f}{p95:7.0f}{statement_count:5}{size_kb:7.0f}  {template}", flush=True
            )
