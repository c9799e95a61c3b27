"""The `ray` command, allowed to join a second node to a cluster that stays on loopback.

The environment variable that allows this would reach every process of the node, and each would
then look up its address by way of a public DNS server.
"""

from ray._private import ray_constants
from ray.scripts.scripts import main

ray_constants.ENABLE_RAY_CLUSTER = True
main()
