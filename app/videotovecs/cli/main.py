"""The `videotovecs` executable."""

import typer

from videotovecs.cli.commands import add, maintenance, query, reindex, server

app = typer.Typer(
    name="videotovecs",
    help="Find similar videos, their genres and their clusters. Start with `videotovecs serve`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (server, add, reindex, query, maintenance):
    app.add_typer(module.commands)
