"""Polls a re-index until the library switches profiles."""

import time

from videotovecs.cli.client import ApiClient, JsonObject
from videotovecs.cli.progress import create_progress_bar
from videotovecs.exceptions import SetupError
from videotovecs.formatting import format_count

_POLL_INTERVAL_S = 2
"""A re-index takes minutes or hours, so more frequent requests would only add load."""


def wait_for_reindex(client: ApiClient) -> JsonObject:
    """Return the final state, in the form of the response to `POST /reindex`."""
    with create_progress_bar() as progress_bar:
        task_id = progress_bar.add_task("Re-indexing")
        while reindex := (stats := client.get_json("/stats"))["reindex"]:
            progress_bar.update(task_id, completed=reindex["done"], total=reindex["total"])
            if reindex["problem"]:
                raise SetupError(f"The re-index waits for a worker's models: {reindex['problem']}")
            if reindex["failed"] and reindex["done"] + reindex["failed"] == reindex["total"]:
                raise SetupError(
                    f"{format_count(reindex['failed'], 'video')} could not be re-indexed; "
                    "their warnings say why. Run `videotovecs reindex` to retry them, or add "
                    "--drop-failed to switch without them."
                )
            time.sleep(_POLL_INTERVAL_S)
    return {"profile": stats["profile"], "reindex": None}
