import shutil
import tempfile
from pathlib import Path

import pytest

from cluster.services import Services


@pytest.fixture(scope="session")
def services():
    # A short path, for Ray's sockets, that PostgreSQL's own user can enter.
    folder = Path(tempfile.mkdtemp(prefix="pc", dir="/tmp"))
    folder.chmod(0o755)
    services = Services(folder)
    try:
        services.start()
        yield services
    finally:
        services.stop()
        shutil.rmtree(folder, ignore_errors=True)
