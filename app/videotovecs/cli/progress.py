"""Transient progress bars, which are shown only if stderr is a terminal."""

from rich import progress

from videotovecs.cli.console import stderr_console


def create_progress_bar(*extra_columns: progress.ProgressColumn) -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        *extra_columns,
        progress.TimeRemainingColumn(),
        console=stderr_console,
        transient=True,
        disable=not stderr_console.is_terminal,
    )


def create_transfer_progress_bar() -> progress.Progress:
    return create_progress_bar(progress.DownloadColumn())
