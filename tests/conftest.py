import os
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

# The suite runs one process a core, and threads that spin would only slow each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("PLAT_WORKSPACE", None)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def workspace(tmp_path):
    from plat import Workspace

    return Workspace(tmp_path / "workspace")


@pytest.fixture
def observatory(workspace, tmp_path):
    """Makes an Observatory from a name, a shape, a seed and any of SimulatedCamera's flaws."""
    from observatory import Observatory

    return partial(Observatory, workspace, tmp_path)
