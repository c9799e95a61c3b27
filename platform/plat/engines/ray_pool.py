"""Map a function over files on a pool of Ray actors."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from plat.engines.ray_cluster import SHARERS_PER_GPU, ray_cluster
from plat.errors import PlatError

ATTEMPTS = 3


class Worker[Item, Result]:
    """Holds the function, and so whatever it has cached, from one file to the next."""

    def __init__(self, function: Callable[[Item], Result]) -> None:
        self.function = function

    def ready(self) -> None:
        """Answer once Ray has found this actor a place."""

    def apply(self, item: Item) -> Result:
        return self.function(item)


def map_on_actors[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    address: str | None,
    device: str = "auto",
    on_crash: Callable[[Item], Result] | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` for every item, once each, as they finish.

    The item of an actor that dies is tried again, so `function` must be safe to repeat. One that
    keeps killing its actor yields `on_crash(item)`, or without that raises.
    """
    waiting = deque(enumerate(items))
    if not waiting:
        return
    with ray_cluster(address) as cluster:
        import ray

        device = cluster.device(device)
        gpus = (device == "cuda") / SHARERS_PER_GPU
        remote: Any = ray.remote(num_cpus=1, num_gpus=gpus)(Worker)
        shared = ray.put(function)
        busy: dict[Any, tuple[Any, tuple[int, Item] | None]] = {}
        crashes: Counter[int | None] = Counter()

        def hire() -> None:
            # An actor gets no file until it has started: on a busy cluster it may never.
            actor = remote.remote(shared)
            busy[actor.ready.remote()] = actor, None

        for _ in range(size := min(len(waiting), cluster.room(device, 1))):
            hire()
        while waiting or any(task for _, task in busy.values()):
            (answer,), _ = ray.wait(list(busy))
            actor, task = busy.pop(answer)
            try:
                result = ray.get(answer)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            except ray.exceptions.RayError as error:
                hire()
                crashes[task[0] if task else None] += 1
                if task is None:
                    if crashes[None] >= ATTEMPTS * size:
                        cause = str(error).strip().splitlines()[-1]
                        remedy = "Install this version of plat on every node."
                        raise PlatError(f"Ray's actors cannot start: {cause}\n{remedy}") from error
                elif crashes[task[0]] < ATTEMPTS:
                    waiting.appendleft(task)
                elif on_crash:
                    yield on_crash(task[1])
                else:
                    remedy = "Give Ray's nodes more memory."
                    raise PlatError(f"{task[1]}: its actor keeps dying. {remedy}") from error
                continue
            if waiting:
                following = waiting.popleft()
                busy[actor.apply.remote(following[1])] = actor, following
            else:
                ray.kill(actor)
            if task:
                yield result
