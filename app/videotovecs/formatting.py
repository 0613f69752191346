"""Formats counts and durations for the dashboard and the CLI."""


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 video" or "1,200 videos"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(duration_s: float) -> str:
    """Return M:SS, or H:MM:SS for an hour or more."""
    total_minutes, seconds = divmod(int(duration_s), 60)
    hours, minutes = divmod(total_minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
