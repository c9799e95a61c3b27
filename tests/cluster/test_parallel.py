import os

import torch
from safetensors.torch import load_file, save_file

from plat.engines.ray_cluster import ray_cluster
from plat.methods.network import Network, NetworkConfig


def test_two_workers_give_the_update_of_one_with_the_doubled_batch(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAT_FLOAT32", "1")
    config = NetworkConfig(depth=1, width=16)

    def work(batch):
        from plat.methods.pairs import Pairs
        from plat.methods.training import Recipe, train

        network = Network(config)
        recipe = Recipe(steps=3, optimiser="sgd", learning_rate=0.1, anneal=False, batch=batch)
        train(network, Pairs(), recipe)
        save_file(network.state_dict(), tmp_path / f"{batch}-{os.getpid()}")

    with ray_cluster(None) as cluster:
        from plat.engines.ray_tune import Task, run_trials, share_data

        faults = []
        for workers, batch in (2, 2), (1, 4):
            share, _ = cluster.divide("cpu", workers, 1)
            tasks = iter([Task(work, share_data(batch), faults.append)])
            run_trials(tasks, share, at_once=1, scratch=tmp_path / "ray", poll=lambda: None)

    assert faults == [None, None]
    start, *ends = (
        torch.cat([value.flatten() for _, value in sorted(weights.items())])
        for weights in (Network(config).state_dict(), *map(load_file, sorted(tmp_path.glob("?-*"))))
    )
    first, second, alone = (end - start for end in ends)
    assert torch.equal(first, second)
    assert (first - alone).norm() < 1e-3 * alone.norm()
