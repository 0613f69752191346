"""The steps of `add`: upload, import labels, wait for indexing, and print a summary."""

from contextlib import closing
from pathlib import Path

from videotovecs.cli.client import ApiClient
from videotovecs.cli.formatters import print_result
from videotovecs.cli.upload.file_discovery import DiscoveryResult
from videotovecs.cli.upload.label_import import import_labels
from videotovecs.cli.upload.polling import refresh_results, wait_for_indexing
from videotovecs.cli.upload.result import UploadResult
from videotovecs.cli.upload.summary import build_summary, print_summary
from videotovecs.cli.upload.uploader import Uploader, UploadOptions
from videotovecs.exceptions import SetupError
from videotovecs.services.taxonomy.csv_parser import parse_csv


def add_files(
    client: ApiClient,
    discovery: DiscoveryResult,
    options: UploadOptions,
    csv_path: Path | None,
    *,
    wait: bool,
    as_json: bool,
) -> bool:
    """Return whether no video failed. Once uploads start, even an error prints the summary."""
    if not discovery.files:
        raise SetupError("There is no video in the given paths.")
    # An invalid CSV, URL or API key fails before any file is hashed or uploaded.
    parsed_csv = parse_csv(csv_path.read_bytes()) if csv_path else None
    csv_rows = list(parsed_csv.rows) if parsed_csv else []
    files = list(discovery.files.values())
    client.get_json("/videos", limit=1)
    results: list[UploadResult] = []
    label_response = None
    try:
        with closing(Uploader(client, options).send_files(files)) as result_iterator:
            results.extend(result_iterator)
        if parsed_csv is not None:
            label_response = import_labels(client, csv_rows, results)
            label_response["ignored_columns"] = parsed_csv.ignored_columns
            refresh_results(client, results)
        if wait:
            wait_for_indexing(client, results)
    finally:
        summary = build_summary(discovery, results, label_response)
        print_result(summary, print_summary, as_json)
    return not summary["failed"]
