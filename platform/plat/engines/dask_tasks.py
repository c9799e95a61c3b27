"""Run independent tasks on Dask: threads here, or the workers of a cluster."""

import logging
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

from plat.errors import PlatError
from plat.sensor.robust import MOST_THREADS
from plat.services import require_reachable

PATIENCE_S = 60


def run_tasks[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    receive: Callable[[Item, Result], None],
    address: str | None = None,
) -> None:
    """Pass each `function(item)` to `receive`, in this process and one at a time, and drop it."""
    from dask.system import CPU_COUNT
    from dask.threaded import get

    if address and items:
        _on_cluster(function, items, receive, address)
        return
    lock = Lock()

    def task(index: int) -> None:
        result = function(items[index])
        with lock:
            receive(items[index], result)

    graph = {("task", index): (task, index) for index in range(len(items))}
    # One more than there are cores keeps them busy while a task waits for the disk.
    get(graph, list(graph), num_workers=min(CPU_COUNT + 1, MOST_THREADS))


def _on_cluster[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    receive: Callable[[Item, Result], None],
    address: str,
) -> None:
    require_reachable("Dask's scheduler", address, "`dask` in plat.toml")
    from dask.distributed import Client, KilledWorker, as_completed

    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client: Any = Client(address, set_as_default=False, timeout=10)
        client.wait_for_workers(1, timeout=PATIENCE_S)
    except (OSError, TypeError, RuntimeError) as error:
        raise PlatError(
            f"Dask's scheduler at {address} gave no worker ({error}).\n"
            "Start a worker, and check Dask's TLS settings."
        ) from error
    with client:
        futures = dict(zip(client.map(function, items, pure=False), items, strict=True))
        for future in as_completed(futures, loop=client.loop):
            try:
                receive(futures[future], future.result())
            except KilledWorker as error:
                raise PlatError("Dask's workers keep dying. Give them more memory.") from error
            future.release()
