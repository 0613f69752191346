"""`videotovecs reindex`."""

from typing import Annotated, Literal

import typer

from videotovecs.cli.options import CLIENT_PANEL, DEFAULT_URL, JsonOption, UrlOption

commands = typer.Typer()


@commands.command("reindex", rich_help_panel=CLIENT_PANEL)
def start_reindex(
    detector: Annotated[
        Literal["detr", "retinanet"] | None,
        typer.Option(envvar="VIDEOTOVECS_DETECTOR", help="By default, the server's setting."),
    ] = None,
    drop_failed: Annotated[
        bool, typer.Option("--drop-failed", help="Mark videos that block the switch as failed.")
    ] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until the switch.")] = False,
    url: UrlOption = DEFAULT_URL,
    as_json: JsonOption = False,
) -> None:
    """Move the library to the configured profile, in the background."""
    from videotovecs.cli.client import open_client
    from videotovecs.cli.formatters import print_reindex_status, print_result
    from videotovecs.cli.reindex_polling import wait_for_reindex

    with open_client(url) as client:
        body = {"detector": detector, "drop_failed": drop_failed}
        response = client.request_json("POST", "/reindex", json=body)
        if wait:
            response = wait_for_reindex(client)
    print_result(response, print_reindex_status, as_json)
