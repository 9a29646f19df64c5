"""Whole training steps of KBRD and KGSF on ReDial, beside the same models with PyTorch Geometric's layers.

    python -m tests.benchmarks baselines --repeats 1

It needs the extra `baselines` and `CRAG_DATA`. The peer gets all that is not the layer: our graph cut down to the
nodes that matter, the same weights and batches, and the fused optimiser. Of its two R-GCNs it has the faster,
`FastRGCNConv`, and its GCN caches the normalised edges.
"""

import os
import pickle
from functools import partial

from tests.benchmarks.harness import Benchmark, Contender


def prepare(system, steps, folder):
    from crag_assets.experiment.loading import load_experiment
    from crag_assets.pipeline.runner import Runner
    from crag_assets.pipeline.stage import with_inputs
    from crag_assets.plans.inputs import gather_inputs
    from crag_assets.plans.planning import make_plan
    from crag_assets.retrievers.baselines.examples import TrainingData
    from crag_assets.store.home import Home

    home = Home.resolve(folder / "home")
    experiment = load_experiment(
        "redial", home, {"model": "none", "systems": system}, os.environ["CRAG_DATA"]
    )
    plan = make_plan(experiment, home)
    gather_inputs(plan)
    [stage] = plan.stages_of(f"{system}_epochs")
    with Runner(home, experiment) as runner:
        runner.compute(with_inputs(stage)[1:])
        given = runner.arguments(stage, None)
    tables = (given.pop(name) for name in ("catalog", "turns", "mentions", "splits"))
    given["data"] = TrainingData.of(*tables, given["config"].max_turns)
    (folder / "given.pickle").write_bytes(pickle.dumps((steps, given)))


def _geometric(layer, given):
    """The same layer, with the same weights, from the arguments that ours was given."""
    import torch
    from torch_geometric.nn import FastRGCNConv, GCNConv

    class Peer(torch.nn.Module):
        def forward(self):
            return self.conv(self.inputs, *self.graph)[: self.outputs]

    peer = Peer()
    if len(given) == 2:
        edges, size = given
        peer.conv = FastRGCNConv(edges.inputs, size, len(layer.mixtures), num_bases=layer.mixtures.shape[1])
        peer.inputs, peer.outputs = None, edges.outputs
        peer.graph = (
            torch.tensor([edges.sources.tolist(), edges.targets.tolist()]),
            torch.tensor(edges.relations),
        )
        peer.conv.weight.data = layer.bases.data.view(edges.inputs, -1, size).transpose(0, 1).contiguous()
        peer.conv.comp.data, peer.conv.root.data[: edges.outputs] = layer.mixtures.data, layer.root.data
    else:
        pairs, peer.outputs, size = given
        index = torch.tensor(pairs).T
        peer.conv, peer.graph = GCNConv(size, size, cached=True), [torch.cat([index, index.flip(0)], 1)]
        peer.conv.lin.weight.data = layer.weight.data.T.contiguous()
        peer.inputs = torch.nn.Parameter(torch.zeros(max(peer.outputs, pairs.max() + 1), size))
        needed = torch.cat([torch.arange(peer.outputs), peer.graph[0][0, peer.graph[0][1] < peer.outputs]])
        peer.inputs.data[needed.unique()] = layer.embeddings.data
    return peer


def steps_of(system, is_peer, folder):
    from importlib import import_module

    from crag_assets.retrievers.baselines.training import adam, take_step

    module, built = import_module(f"crag_assets.retrievers.baselines.{system}"), {}

    def recorded(kind, *given):
        built[layer := kind(*given)] = given
        return layer

    for name in {"OneHotRgcn", "Gcn"} & vars(module).keys():
        setattr(module, name, partial(recorded, getattr(module, name)))
    steps, given = pickle.loads((folder / "given.pickle").read_bytes())
    setup = module.prepare(**given)
    network, phase = setup.network, setup.training
    for name, layer in network.graphs.items() if is_peer else ():
        network.graphs[name] = _geometric(layer, built.pop(layer))
    optimiser, size = adam(network, phase), given["config"].batch_size

    def step(number):
        return take_step(optimiser, phase, phase.examples[number::100][:size], None)

    step(steps)
    return lambda: [*map(step, range(steps))]


def agree(ours, theirs):
    gap = max(abs(one - other) for one, other in zip(ours, theirs, strict=True))
    assert gap < 1e-2, (ours, theirs)
    return f"losses within {gap:.0e}"


BENCHMARKS = [
    Benchmark(
        f"Training {system.upper()}",
        "steps",
        (6,),
        partial(prepare, system),
        Contender("crag-assets", partial(steps_of, system, False)),
        (Contender("PyTorch Geometric", partial(steps_of, system, True), target=2),),
        agree,
    )
    for system in ("kbrd", "kgsf")
]
