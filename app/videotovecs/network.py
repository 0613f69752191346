"""Validation of the address to which the API binds."""

import errno
import ipaddress
import socket

from videotovecs.exceptions import SetupError
from videotovecs.settings import Settings


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_bind_address(settings: Settings, host: str, port: int) -> None:
    """Raise SetupError if the address cannot be bound, or would expose an API without keys."""
    if not is_loopback(host) and not settings.api_keys:
        raise SetupError(
            f"Refusing to listen on {host} without an API key: anyone who can reach it could "
            "read and delete videos. Set VIDEOTOVECS_API_KEYS."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {port} is in use. Choose another with --port.") from None
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
