"""The tasks' loader beside their training step, and the spiking network."""

import itertools
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, at_most, one_core, rate, versus
from taugym.perception import Rsnn
from tests.spiking import digit_spikes, run_c


def loaders():
    """With no memory and the default backbone, which is the quickest step."""
    import torch

    from taugym.learning.tasks import loader, series, training
    from taugym.learning.tasks.catalogue import open_dataset
    from taugym.learning.tasks.generated import generate
    from taugym.learning.tasks.model import Model

    for task, count in (("pupil", 20), ("classification", 2000), ("detection", 40)):
        with tempfile.TemporaryDirectory() as top, one_core():
            torch.set_num_threads(1)
            given = {"memory": "none", "steps": 1, "pretrained": False, "out": f"{top}/run"}
            [(plan, _)] = series.train(task, generate(task, f"{top}/data", count), **given).variants
            model, random = Model(plan), np.random.default_rng(0)
            pieces = loader.shuffled(open_dataset(task, plan.source).splits["train"], plan, random)
            some = [(model, piece, random) for piece in itertools.islice(pieces, 4)]
            step = rate(lambda *each: training.loss_on(*each).backward(), some)
            yield versus(
                f"Loading a {task} batch", rate(pieces.__next__), "training on it", step, 1
            )


def spiking():
    import torch

    from taugym.learning.spiking.network import SpikingNetwork

    network, floats = Rsnn.load("rsnn-digits"), SpikingNetwork(10)
    floats.load_state_dict(
        {k: torch.tensor(v / 128) for k, v in vars(network).items()}, strict=False
    )
    with tempfile.TemporaryDirectory() as top, one_core(), torch.no_grad():
        torch.set_num_threads(1)
        samples = digit_spikes(Path(top))
        ours = rate(network.run, [(each,) for each in samples])
        peer = rate(floats, [(torch.from_numpy(np.stack(samples, axis=1)),)]) * len(samples)
        yield versus(
            "Recordings through the spiking network", ours, "snnTorch, batch of 200", peer, 2
        )
        yield at_most("Its weights", sum(w.nbytes for w in vars(network).values()) / 1e3, "kB", 70)
        if shutil.which("qemu-system-arm") and shutil.which("arm-none-eabi-gcc"):
            steps, total, worst = run_c(network, samples, Path(top), emulated=True)[-1]
            figure = f"{total / steps:,.0f} on average, {worst:,} at worst"
            yield Row("Instructions a step, on an emulated Cortex-M7", figure)
