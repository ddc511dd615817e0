"""The Gymnasium ids. Registering them imports none of the simulator."""

import gymnasium as gym

_CLASSES = {
    "TTTCorridor-v0": "taugym.envs.corridor:Corridor",
    "TTTVineyard-v0": "taugym.envs.vineyard:Vineyard",
    "EventCorridor-v0": "taugym.envs.event_ids:EventCorridor",
    "EventVineyard-v0": "taugym.envs.event_ids:EventVineyard",
    "Handover-v0": "taugym.envs.handover:Handover",
}
_REAL = {"TTTJackal-v0": "taugym.envs.jackal:Jackal", "HandoverICub-v0": "taugym.envs.icub:ICub"}
SIMULATED_IDS, REAL_IDS = list(_CLASSES), list(_REAL)
ENV_IDS = SIMULATED_IDS + REAL_IDS

for _id, _prefix in _CLASSES.items():
    gym.register(_id, entry_point=f"{_prefix}Env", vector_entry_point=f"{_prefix}VectorEnv")
for _id, _prefix in _REAL.items():
    # Gymnasium's checker breaks if the first reset fails, as it may while a robot starts up.
    gym.register(_id, f"{_prefix}Env", nondeterministic=True, disable_env_checker=True)
