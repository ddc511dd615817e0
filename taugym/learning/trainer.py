"""One training loop for every network: progress, TensorBoard, checkpoints and resuming."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from torch.utils.tensorboard import SummaryWriter

from taugym.core.progress import progress_bar
from taugym.io.files import replacing
from taugym.learning.curves import Curve
from taugym.learning.muon import Muon
from taugym.learning.outputs import CHECKPOINT
from taugym.learning.runs import CHECKPOINT_SECONDS, NetworkConfig, resumable

_WARM_UP, _CURVE_POINTS = 0.03, 20
_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, weight_decay=1e-4, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "muon": Muon,
}

Examples = TypeVar("Examples")


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Sums then round alike, however many trainings run side by side."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def fit(
    model: torch.nn.Module,
    batches: Callable[[int], Iterator[Examples]],
    loss_of: Callable[[Examples], torch.Tensor],
    validate: Callable[[], dict[str, float]],
    config: NetworkConfig,
    folder: Path,
    method: str = "adam",
) -> None:
    """Train, from the folder's checkpoint if it has one.

    `batches(done)` yields the examples that follow `done` steps. The learning rate rises briefly
    and then falls in a straight line.
    """
    steps, learning_rate = config.steps, config.learning_rate
    optimizer, done = _OPTIMIZERS[method](model.parameters(), learning_rate), 0
    if (folder / CHECKPOINT).is_file():
        saved = torch.load(folder / CHECKPOINT, map_location="cpu")
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["done"]
    curve, losses, saved_at = Curve(folder, until=done), [], time.monotonic()

    def save() -> None:
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "done": done}
        with replacing(folder / CHECKPOINT) as scratch:
            torch.save(state, scratch)
        curve.save()

    with (
        progress_bar("Training", steps, done) as advance,
        SummaryWriter(folder / "tensorboard") as tensorboard,
        resumable(folder, save),
    ):
        for _, examples in zip(range(done, steps), batches(done), strict=False):
            share = (done + 0.5) / steps
            optimizer.param_groups[0]["lr"] = learning_rate * min(share / _WARM_UP, 1 - share)
            model.train()
            optimizer.zero_grad()
            loss = loss_of(examples)
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
            optimizer.step()
            losses.append(loss.item())
            done += 1
            advance()
            if done == steps or done % max(steps // _CURVE_POINTS, 250) == 0:
                model.eval()
                metrics = {"loss": sum(losses) / len(losses), **validate()}
                curve.rows.append({"steps": done, **metrics})
                losses.clear()
                for name, value in metrics.items():
                    tensorboard.add_scalar(name, value, done)
                advance(0, ", ".join(f"{name} {value:.3g}" for name, value in metrics.items()))
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                save()
                saved_at = time.monotonic()
    model.eval()
