"""Runs Ray's dashboard agent without its modules, which a private Ray never uses.

Importing them delays every start by seconds, and a node gives up on an agent that takes fifteen.
"""

import runpy
import sys
from contextlib import AbstractContextManager
from unittest.mock import patch

BUILDER = "_build_python_executable_command_memory_profileable"


def bare_agent() -> AbstractContextManager[object]:
    """Nodes started inside this block run their agent through this file."""
    from ray._private import ray_constants, services

    usual = getattr(services, BUILDER)

    def command(component: str, session: str) -> list[str]:
        is_agent = component == ray_constants.PROCESS_TYPE_DASHBOARD_AGENT
        return usual(component, session) + ["-P", "-m", __name__] * is_agent

    return patch.object(services, BUILDER, command)


if __name__ == "__main__":
    del sys.argv[0]
    with patch("ray.dashboard.utils.get_all_modules", return_value=[]):
        runpy.run_path(sys.argv[0], run_name="__main__")
