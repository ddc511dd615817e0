"""One episode, for people to look at."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taugym.api.comparing import usual_policies
from taugym.api.policies import load_policy, options_for
from taugym.core.arrays import ByteArray
from taugym.core.errors import UsageError
from taugym.core.progress import progress_bar
from taugym.envs.sources import Env, simulated_source
from taugym.envs.window import Window
from taugym.evaluation.rollouts import drive
from taugym.evaluation.video import write_video


def _show(pictures: Iterator[ByteArray], fps: int) -> None:
    with contextlib.closing(Window(fps)) as window:
        if not window.visible:
            raise UsageError("There is no display for a window; write a video instead.")
        for picture in pictures:
            window.show(picture)
            if window.dismissed:
                return


def watch(env: Env, policy: Any, seed: int, video: Path | None, options: dict[str, Any]) -> str:
    """Drive one episode, and return a line on how it ended.

    Args:
        env: What `env_source` takes.
        policy: What `load_policy` takes. None means the first of the usual ones that fits.
        seed: The episode's.
        video: An .mp4 or a .gif to write. Without one, a window shows it.
        options: For the environment.
    """
    verdict, source = "", simulated_source(env)

    def pictures() -> Iterator[ByteArray]:
        nonlocal verdict
        shown = seconds = 0.0
        for step, (_, [outcome]) in enumerate(drive(batch, fitted, batch.seed(seed))):
            seconds += batch.metrics.seconds(outcome, batch.period) * (step > 0)
            verdict = f"{batch.metrics.ending(outcome)} after {seconds:.1f} s."
            if "progress" in outcome.dtype.names:
                advance(outcome["progress"] - shown)
                shown = outcome["progress"]
            yield batch.draw(0)

    policy = policy or usual_policies(source, [options], first_only=True)[0]
    with contextlib.closing(source(1, True, **options_for(policy, source, options))) as batch:
        fitted = load_policy(policy, batch)
        with progress_bar("Running", 1.0) as advance:
            if video:
                write_video(video, pictures(), 1 / batch.period)
            else:
                _show(pictures(), round(1 / batch.period))
    return verdict
