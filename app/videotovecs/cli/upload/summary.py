"""The output of `add`. The keys of the plan and of the summary are those of `--json`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from rich.filesize import decimal

from videotovecs.cli.client import JsonObject
from videotovecs.cli.console import print_diagnostic, print_line
from videotovecs.cli.upload.file_discovery import DiscoveryResult
from videotovecs.cli.upload.result import UploadResult
from videotovecs.formatting import format_count
from videotovecs.services.taxonomy.csv_parser import MAX_REPORTED_ROWS

# These keep the text output within one screen. `--json` lists more.
_MAX_PRINTED_PATHS = 5
_MAX_PRINTED_ROWS = 20


def build_plan(discovery: DiscoveryResult) -> JsonObject:
    return {
        "files": len(discovery.files),
        "size_bytes": sum(file.size_bytes for file in discovery.files.values()),
        "passed_over": discovery.skipped_paths,
    }


def print_plan(plan: JsonObject) -> None:
    size = decimal(plan["size_bytes"])
    print_line(f"{format_count(plan['files'], 'video')}, {size}. Nothing was sent.")


def print_skipped_paths(paths: Sequence[str]) -> None:
    if paths:
        names = ", ".join(PurePosixPath(path).name for path in paths[:_MAX_PRINTED_PATHS])
        omitted_count = len(paths) - _MAX_PRINTED_PATHS
        suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
        print_diagnostic(f"Skipped, as not videos: {names}{suffix}. Name a file to add it anyway.")


def build_summary(
    discovery: DiscoveryResult, results: Sequence[UploadResult], label_response: JsonObject | None
) -> JsonObject:
    counts = Counter(
        "failed" if result.status == "failed" else "added" if result.is_new else "known"
        for result in results
    )
    return {
        **{key: counts[key] for key in ("added", "known", "failed")},
        "unfinished": sum(result.is_pending for result in results),
        "not_tried": len(discovery.files) - len(results),
        "passed_over": discovery.skipped_paths,
        "labels": label_response,
        "items": [
            {"path": result.file.location, "video": result.video, "error": result.error}
            for result in results
        ],
    }


def print_summary(summary: JsonObject) -> None:
    for item in summary["items"]:
        if error := item["error"]:
            print_line(f"Failed: {item['path']} ({error['code']}): {error['detail']}")
    if summary["labels"]:
        _print_label_response(summary["labels"])
    print_line(
        f"{summary['added']:,} added, {summary['known']:,} already there, "
        f"{summary['failed']:,} failed."
    )
    if pending_count := summary["unfinished"]:
        print_line(f"The server continues to index {format_count(pending_count, 'video')}.")
    if unsent_count := summary["not_tried"]:
        print_line(
            f"Stopped with {format_count(unsent_count, 'file')} left. Run it again to resume."
        )
    videos = (item["video"] for item in summary["items"] if not item["error"])
    if ready_video := next((video for video in videos if video["status"] == "ready"), None):
        print_line(f"Try: videotovecs similar {ready_video['id']}")


def _print_label_response(response: JsonObject) -> None:
    for row in response["unmatched"][:_MAX_PRINTED_ROWS]:
        print_line(f"Row {row['row']} was not used: {row['reason']}")
    if (omitted_count := response["unmatched_count"] - _MAX_PRINTED_ROWS) > 0:
        print_line(
            f"And {format_count(omitted_count, 'more row')}. "
            f"--json lists the first {MAX_REPORTED_ROWS:,}."
        )
    for title, key in (("Ignored columns", "ignored_columns"), ("New genres", "created_genres")):
        if response[key]:
            print_line(f"{title}: {', '.join(response[key])}.")
    print_line(f"Labelled {format_count(response['updated'], 'video')}.")
