"""Balance CartPole with nothing but an event camera."""

import gymnasium as gym
import numpy as np

from taugym.wrappers import EventObservation

WIDTH, HEIGHT = 600, 400
TIP, FOOT = slice(185, 205), slice(260, 280)  # the rows in which to look for the pole


def pole_column(counts, rows, last_seen):
    """A moving pole makes events on both its edges, and a still one makes none."""
    off, on = counts[:, rows].sum(axis=1)
    if not (off.any() and on.any()):
        return last_seen
    columns = np.arange(WIDTH)
    return (np.average(columns, weights=off) + np.average(columns, weights=on)) / 2


def balance(env, seed):
    counts, _ = env.reset(seed=seed)
    tip = foot = WIDTH / 2
    lean, tipping, steps, ended = 0.0, 0.0, 0, False
    while not ended:
        push_right = steps % 2 if steps < 4 else lean + 6 * tipping > 0  # shake it into view first
        counts, _, terminated, truncated, _ = env.step(int(push_right))
        tip, foot = pole_column(counts, TIP, tip), pole_column(counts, FOOT, foot)
        tipping += (tip - foot - lean - tipping) / 2
        lean, steps, ended = tip - foot, steps + 1, terminated or truncated
    return steps


cartpole = gym.make("CartPole-v1", render_mode="rgb_array")
env = EventObservation(cartpole, (WIDTH, HEIGHT), "counts", preset="clean")
print("Steps upright, of 500:", *(balance(env, seed) for seed in range(3)))
