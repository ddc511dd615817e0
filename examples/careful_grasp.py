"""A handover task that charges for mistakes, so that an agent would rather let the paddle go.

taugym train ppo Handover-v0 --from runs/first --set task=examples/careful_grasp.py:careful
"""

import taugym


def careful(step):
    return {"reward_caution": -20.0 * (step["false_grasp"] | step["collision"])}


if __name__ == "__main__":
    print(taugym.compare("Handover-v0", ["ppo", "reactive"], 20, tracker="ideal", task=careful))
