import socket
import subprocess
from contextlib import suppress

import psutil
import pytest
import requests

from observatory import PLAT
from processes import started, wait_for


def test_the_ui_serves_the_releases_on_loopback_and_ends_with_the_command(observatory, workspace):
    pytest.importorskip("flask")
    site = observatory()
    (release,) = site.ingest(site.darks(3)).releases
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    browser = requests.Session()
    browser.trust_env = False

    def get(path):
        with suppress(requests.ConnectionError):
            return browser.get(f"http://127.0.0.1:{port}/{path}", timeout=300)

    words = [*PLAT, "ui", "--port", port, "--workspace", workspace.path]
    with started(words, stdout=subprocess.DEVNULL) as command:
        command.until(lambda: get("health"), "the server")
        assert "<html" in get("").text
        assert release.id in get("api/2.0/mlflow/model-versions/search").text
        sockets = [each for process in command.family() for each in process.net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        command.terminate()
        wait_for(lambda: command.poll() is not None and not command.family(), "the server to end")
