"""The change feed."""

from typing import Annotated

from fastapi import APIRouter, Query

from videotovecs.api.change_watcher import WaitCondition
from videotovecs.api.dependencies import MAX_PAGE_SIZE, AppContextDep, Limit
from videotovecs.api.long_polling import LongPollDep
from videotovecs.api.schemas.events import Events
from videotovecs.services import events

router = APIRouter(tags=["Archives"])


@router.get("/events", summary="Follow changes, oldest first")
async def list_events(
    context: AppContextDep,
    long_poll: LongPollDep,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{0,18}$")] = "",
    limit: Limit = MAX_PAGE_SIZE,
) -> Events:
    """With `wait`, an empty response is delayed until there is an event."""
    position = int(cursor or 0)
    return await long_poll.wait_for_result(
        lambda: Events.from_rows(events.list_events(context, position, limit), position),
        lambda page: None if page.items else WaitCondition(cursor=position),
    )
