"""Logs one line for each event: formatted text on a terminal, JSON otherwise."""

import logging
import sys

import structlog
from structlog.typing import Processor

bind_log_fields = structlog.contextvars.bound_contextvars
"""A context manager that adds fields, such as a request id, to each record logged inside it."""


def configure_logging() -> None:
    renderers: list[Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.contextvars.merge_contextvars,
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.TimeStamper(fmt="iso"),
            ],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package_name in ("videotovecs", "videotovecs_worker"):
        logging.getLogger(package_name).setLevel(logging.INFO)
