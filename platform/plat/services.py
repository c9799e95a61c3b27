"""A quick check of a remote service, whose own client would retry for minutes in silence."""

import socket
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from plat.errors import PlatError, UsageError

DEFAULT_PORTS = {"http": 80, "https": 443}
PATIENCE_S = 5.0


def require_reachable(service: str, address: str, setting: str) -> None:
    """Raise unless `address`, a URL or host:port that `setting` gave, accepts a connection."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        host, port = parts.hostname, parts.port or DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        host = port = None
    if not host or not port:
        raise UsageError(f"{setting} does not give the host and port of {service}. Correct it.")
    if parts.scheme in getproxies() and not proxy_bypass(host):
        return  # only the proxy can tell
    try:
        socket.create_connection((host, port), PATIENCE_S).close()
    except OSError as error:
        raise PlatError(
            f"{service} at {host}:{port} is unreachable ({error.strerror or error}).\n"
            f"Start it, or correct {setting}."
        ) from error
