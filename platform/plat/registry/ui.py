"""MLflow's own web UI, on loopback."""

import logging
import os
import signal
import socket
import subprocess
import sys
from importlib.util import find_spec

from plat.errors import UsageError
from plat.registry.client import QUIET, shown
from plat.registry.registry import Registry
from plat.registry.tables import Tables

HOST = "127.0.0.1"
log = logging.getLogger(__name__)


def serve_ui(registry: Registry, port: int) -> int:
    """Serve the embedded registry until interrupted, and return the server's exit status."""
    if registry.server:
        raise UsageError(f"This workspace's MLflow serves its own UI. Open {shown(registry.uri)}.")
    if find_spec("flask") is None:
        raise UsageError("MLflow's UI is optional. Run in plat's clone: pip install '.[ui]'")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UsageError(f"Port {port} is not free. Choose another with --port.") from error
    Tables(registry.database).create()
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--backend-store-uri", registry.uri]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    command += ["--no-serve-artifacts", "--default-artifact-root", "plat:/"]
    environment = os.environ | QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment["MLFLOW_TRACKING_URI"] = registry.uri  # by which artifacts find the workspace
    log.info("MLflow's UI is starting at http://%s:%d. Ctrl-C stops it.", HOST, port)
    server = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        return server.wait()
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)  # the server has processes of its own
            server.wait()
