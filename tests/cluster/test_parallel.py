import os

import pytest
import torch
from safetensors.torch import load_file, save_file

from plat.engines.ray_cluster import ray_cluster
from plat.methods.network import Network, NetworkConfig

CONFIG = NetworkConfig(depth=1, width=16)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """What each worker wrote, of a trial on two and of a trial on one."""
    folder, config = tmp_path_factory.mktemp("parallel"), CONFIG

    def work(batch):
        from plat.methods.pairs import Pairs
        from plat.methods.training import Recipe, train

        os.environ["PLAT_FLOAT32"] = "1"
        network = Network(config)
        recipe = Recipe(steps=3, optimiser="sgd", learning_rate=0.1, anneal=False, batch=batch)
        train(network, Pairs(), recipe)
        save_file(network.state_dict(), folder / f"{batch}-{os.getpid()}")
        if torch.distributed.is_initialized():
            rank, steps = torch.distributed.get_rank(), []
            recipe = Recipe(budget_s=1.0 + rank, batch=1, side_px=32)
            train(network, Pairs(), recipe, report=lambda progress: steps.append(progress.step))
            (folder / f"rank{rank}").write_text(repr(steps))

    with ray_cluster(None) as cluster:
        from plat.engines.ray_tune import Task, run_trials, share_data

        faults = []
        for workers, batch in (2, 2), (1, 4):
            share, _ = cluster.divide("cpu", workers, 1)
            tasks = iter([Task(work, share_data(batch), faults.append)])
            run_trials(tasks, share, at_once=1, scratch=folder / "ray", poll=lambda: None)
    assert faults == [None, None]
    return folder


def test_two_workers_give_the_update_of_one_with_the_doubled_batch(results):
    start, *ends = (
        torch.cat([value.flatten() for _, value in sorted(weights.items())])
        for weights in (Network(CONFIG).state_dict(), *map(load_file, sorted(results.glob("?-*"))))
    )
    first, second, alone = (end - start for end in ends)
    assert torch.equal(first, second)
    assert (first - alone).norm() < 1e-3 * alone.norm()


def test_workers_whose_clocks_disagree_report_and_end_at_the_same_steps(results):
    assert (results / "rank0").read_text() == (results / "rank1").read_text() != "[]"
