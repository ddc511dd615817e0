"""A handover task that charges for mistakes, so that an agent would rather let the paddle go.

taugym train ppo Handover-v0 --from runs/first --set task=examples/careful_grasp.py:careful
"""


def careful(step):
    return {"reward_caution": -20.0 * (step["false_grasp"] | step["collision"])}
