"""The Jinja filters that format numbers and names."""

from collections.abc import Callable

from videotovecs.api.schemas.videos import Video
from videotovecs.formatting import format_count, format_duration

MISSING_VALUE = "–"


def get_display_name(video: Video) -> str:
    return video.title or video.filename or video.external_id or video.id


def format_percent(fraction: float | None, digit_count: int = 0) -> str:
    return MISSING_VALUE if fraction is None else f"{fraction:.{digit_count}%}"


def format_svg_length(value: float, total: float | None = 1) -> str:
    """Return `value` as a percentage of `total`."""
    return f"{value / total if total else 0:.3%}"


def format_identifier(identifier: str) -> str:
    return identifier.replace("_", " ")


TEMPLATE_FILTERS: dict[str, Callable[..., str]] = {
    "name": get_display_name,
    "clock": format_duration,
    "percent": format_percent,
    "share": format_svg_length,
    "counted": format_count,
    "words": format_identifier,
}
