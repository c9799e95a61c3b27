"""The `ray` command, allowed to join a second node to a cluster that stays on loopback.

The environment variable that allows this would reach every process of the node, and each would
then look up its address by way of a public DNS server.
"""

import sys

from ray._private import ray_constants
from ray.scripts.scripts import main

from plat.engines.ray_agent import bare_agent

ray_constants.ENABLE_RAY_CLUSTER = "--head" not in sys.argv
with bare_agent():
    main()
