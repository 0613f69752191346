"""Prints the API's responses as text and tables."""

from collections.abc import Callable, Sequence

from videotovecs.cli.client import JsonObject
from videotovecs.cli.console import print_json, print_line, print_table
from videotovecs.formatting import format_count, format_duration

_MAX_PRINTED_GENRES = 5
"""The lower-ranked genres have negligible scores. `--json` prints all."""
_METRIC_HEADERS = {
    "accuracy": "Accuracy",
    "hit_at_1": "Hit@1",
    "perr": "PERR",
    "gap": "GAP",
    "map": "mAP",
}


def print_result(
    result: JsonObject, print_text: Callable[[JsonObject], None], as_json: bool
) -> None:
    (print_json if as_json else print_text)(result)


def print_similar_videos(response: JsonObject) -> None:
    _print_video_table(("Distance",), response["items"], lambda item: (item["distance"],))


def print_search_results(response: JsonObject) -> None:
    _print_video_table(
        ("Score", "At"),
        response["items"],
        lambda item: (item["score"], format_duration(item["time_s"])),
    )


def print_category(response: JsonObject) -> None:
    is_trained = response["source"] == "trained"
    source = "trained on your labels" if is_trained else "from the genres' names"
    print_line(f"Genre: {response['genre']} ({response['confidence']:.0%}, {source})")
    if cluster := response["cluster"]:
        print_line(f"Cluster: {cluster['name']} ({cluster['id']})")
    tables = {"Genre": response["genres"][:_MAX_PRINTED_GENRES], "Label": response["labels"]}
    for header, predictions in tables.items():
        if predictions:
            print_line("")
            print_table((header, "Score"), [(item["name"], item["score"]) for item in predictions])


def print_evaluation(response: JsonObject) -> None:
    print_line(f"On {format_count(response['videos'], 'video')} with your own genre:")
    scores = {
        "Similar videos in the same genre (P@10)": response["precision_at_10"],
        "The same by chance": response["chance"],
        "Genre accuracy without training": response["zero_shot_accuracy"],
        "Clusters against genres (NMI)": response["nmi"],
        "Clusters against genres (purity)": response["purity"],
    }
    print_table(("Measure", "Score"), scores.items())
    if response["precision_at_10"] is None:
        print_line("Similar videos are scored once more videos have your own genre.")
    rows = [
        (
            classifier["target"],
            classifier["id"],
            classifier["method"] + (" (active)" if classifier["active"] else ""),
            *map((classifier["metrics"] or {}).get, _METRIC_HEADERS),
        )
        for classifier in sorted(response["classifiers"], key=lambda item: item["target"])
    ]
    if rows:
        print_line("")
        print_table(("Classifier", "Id", "Method", *_METRIC_HEADERS.values()), rows)


def print_reindex_status(response: JsonObject) -> None:
    if (reindex := response["reindex"]) is None:
        print_line(f"The library uses the profile {response['profile']}.")
        return
    print_line(
        f"Moving from {response['profile']} to {reindex['profile']}: {reindex['done']:,} of "
        f"{format_count(reindex['total'], 'video')} done. "
        "Queries use the old features until the switch."
    )


def _print_video_table(
    leading_columns: Sequence[str],
    items: Sequence[JsonObject],
    get_leading_cells: Callable[[JsonObject], Sequence[object]],
) -> None:
    if not items:
        print_line("No video matches.")
        return
    rows = []
    for item in items:
        video = item["video"]
        rows.append((*get_leading_cells(item), video["id"], video["title"] or video["filename"]))
    print_table((*leading_columns, "Id", "Video"), rows)
