"""The read-only client commands: `similar`, `category`, `search` and `evaluate`."""

from typing import Annotated, Literal

import typer

from videotovecs.cli.options import CLIENT_PANEL, DEFAULT_URL, MAX_PAGE_SIZE, JsonOption, UrlOption

commands = typer.Typer()

_DEFAULT_LIMIT = 10
VideoArgument = Annotated[
    str, typer.Argument(metavar="ID|FILE", help="A file is looked up by its hash, never added.")
]
LimitOption = Annotated[
    int, typer.Option(min=1, max=MAX_PAGE_SIZE, help="The maximum number of results.")
]
GenreOption = Annotated[str | None, typer.Option(help="Only videos of this genre.")]
LabelOption = Annotated[str | None, typer.Option(help="Only videos with this label.")]
ObjectOption = Annotated[
    str | None, typer.Option("--object", help="Only videos that show this class.")
]


@commands.command("similar", rich_help_panel=CLIENT_PANEL)
def list_similar_videos(
    video: VideoArgument,
    limit: LimitOption = _DEFAULT_LIMIT,
    metric: Annotated[
        Literal["scene", "dffm"], typer.Option(help="Compare whole images, or detected objects.")
    ] = "scene",
    exclude_copies: Annotated[
        bool, typer.Option("--exclude-copies", help="Exclude videos that share its footage.")
    ] = False,
    genre: GenreOption = None,
    label: LabelOption = None,
    object_class: ObjectOption = None,
    url: UrlOption = DEFAULT_URL,
    as_json: JsonOption = False,
) -> None:
    """List the videos most similar to this one, nearest first."""
    from videotovecs.cli.client import open_client
    from videotovecs.cli.formatters import print_result, print_similar_videos

    with open_client(url) as client:
        response = client.get_json(
            f"{client.resolve_video_path(video)}/similar",
            limit=limit,
            metric=metric,
            exclude_copies=exclude_copies,
            genre=genre,
            label=label,
            object=object_class,
        )
    print_result(response, print_similar_videos, as_json)


@commands.command("category", rich_help_panel=CLIENT_PANEL)
def show_category(
    video: VideoArgument, url: UrlOption = DEFAULT_URL, as_json: JsonOption = False
) -> None:
    """Show a video's predicted genre, labels and cluster."""
    from videotovecs.cli.client import open_client
    from videotovecs.cli.formatters import print_category, print_result

    with open_client(url) as client:
        response = client.get_json(f"{client.resolve_video_path(video)}/category")
    print_result(response, print_category, as_json)


@commands.command("search", rich_help_panel=CLIENT_PANEL)
def search_videos(
    text: Annotated[list[str], typer.Argument(help="What the video shows.")],
    limit: LimitOption = _DEFAULT_LIMIT,
    genre: GenreOption = None,
    label: LabelOption = None,
    object_class: ObjectOption = None,
    url: UrlOption = DEFAULT_URL,
    as_json: JsonOption = False,
) -> None:
    """Find videos by a description, best first."""
    from videotovecs.cli.client import open_client
    from videotovecs.cli.formatters import print_result, print_search_results

    with open_client(url) as client:
        response = client.get_json(
            "/search", q=" ".join(text), limit=limit, genre=genre, label=label, object=object_class
        )
    print_result(response, print_search_results, as_json)


@commands.command("evaluate", rich_help_panel=CLIENT_PANEL)
def evaluate_library(url: UrlOption = DEFAULT_URL, as_json: JsonOption = False) -> None:
    """Score search, clusters and classifiers on the library's own labels."""
    from videotovecs.cli.client import open_client
    from videotovecs.cli.formatters import print_evaluation, print_result

    with open_client(url) as client:
        response = client.get_json("/evaluation")
    print_result(response, print_evaluation, as_json)
