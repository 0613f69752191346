"""Matching the rows of `add --labels` to the added files."""

import tracemalloc
from types import SimpleNamespace

from videotovecs.cli.upload.label_import import import_labels
from videotovecs.services.taxonomy.csv_parser import parse_csv


def import_csv(text):
    """Return the report and the CSV that was sent. The server matches every row."""
    bodies = []

    def send_request(method, path, content, headers):
        bodies.append(content)
        return {"updated": 1, "unmatched": [], "unmatched_count": 0}

    results = [
        SimpleNamespace(file=SimpleNamespace(location=f"{name}/clip.mp4"), video={"id": name})
        for name in ("first", "second")
    ]
    client = SimpleNamespace(request_json=send_request)
    report = import_labels(client, list(parse_csv(text.encode()).rows), results)
    return report, bodies[0]


def test_the_report_of_ambiguous_rows_is_capped():
    report, _ = import_csv("file,genre\n" + "clip.mp4,news\n" * 1500)
    assert (len(report["unmatched"]), report["unmatched_count"]) == (1000, 1500)


def test_a_path_with_many_components_takes_linear_memory():
    tracemalloc.start()
    try:
        _, body = import_csv(f"file,genre\n{'a/' * 5000}second/clip.mp4,news\n")
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [row.key for row in parse_csv(body).rows] == [("id", "second")]
    assert peak_bytes < 5 * 10**6
