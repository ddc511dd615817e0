"""Turns whatever names a policy into one that fits an environment."""

import copy
import inspect
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from taugym.api.parameters import Variant, construct, split_parameters, written
from taugym.api.user_code import FunctionPolicy
from taugym.assets import MODELS
from taugym.controllers import CONTROLLERS, Dwa
from taugym.controllers.baselines import AtFullSpeed
from taugym.core.components import import_object, is_code
from taugym.core.errors import UsageError, import_extra, unknown
from taugym.core.policy import Policy
from taugym.envs.batch import BatchedEnv
from taugym.envs.driving_options import STEERING_AGENT
from taugym.envs.sources import EnvSource
from taugym.envs.wrapped import WrappedBatch
from taugym.learning.outputs import CONFIG_FILE
from taugym.perception import rsnn
from taugym.robots.wheeled import JACKAL
from taugym.trained.agents import AgentPolicy
from taugym.trained.feeding import TrainedPolicy
from taugym.trained.fit import TrainedOn, key_misfits, keyed, refuse, shapes_of
from taugym.trained.generalist.policy import open_agent
from taugym.trained.spiking import SpikingPolicy

AGENTS = {
    "ppo": "The trained agent that ships for the environment.",
    "ppo-memory": "A trained corridor agent that sees only the MESA memory and the velocity.",
    "rsnn": "A spiking network that steers by the `spikes` observation alone.",
}
POLICY_NAMES = [*CONTROLLERS, *AGENTS]


def _batch_of(env: Any) -> BatchedEnv | None:
    core = getattr(env, "unwrapped", env)
    found = core if isinstance(core, BatchedEnv) else getattr(core, "batch", None)
    return found if isinstance(found, BatchedEnv) else None


def _known(batch: BatchedEnv) -> dict[str, Any]:
    return batch.options.for_policies | {"action_size": math.prod(batch.action_space.shape)}


def _spaces(env: Any) -> list[Any]:
    names = "observation_space", "action_space"
    return [getattr(env, f"single_{name}", getattr(env, name)) for name in names]


def check_fit(name: str, policy: Any, env: Any) -> None:
    """Refuse a policy that the environment cannot give what it needs, with a line for each fault.

    Args:
        name: What the error calls the policy.
        policy: A network, or anything with the keys that it `needs`.
        env: An environment, a vector of them, or a batch.
    """
    (observations, actions), batch = _spaces(env), _batch_of(env)
    outer = env.env() if isinstance(env, WrappedBatch) else env
    if isinstance(policy, TrainedPolicy):
        known, problems = policy.trained_on, policy.misfits(observations, actions)
        any_rate = known.raw and not policy.recurrent
        problems += known.misfits(batch and batch.options, policy.keys, any_rate)
        problems += known.wrapper_misfits(outer, observations, actions)
    else:
        offered = shapes_of(observations, actions)
        needed = dict.fromkeys(getattr(policy, "needs", ()))
        for key, space in keyed(getattr(_batch_of(outer), "observation_space", {})).items():
            if key in needed and len(offered.get(key, space.shape)) != len(space.shape):
                needed[key] = space.shape  # a wrapper has stacked it
        problems = [*key_misfits(needed, offered)]
    refuse(name, problems, observations)


def _is_spiking(name: str) -> bool:
    return name == "rsnn" or name.lower().endswith(".npz") or Path(name, rsnn.FILE).is_file()


def with_their_keys(policies: Iterable[Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options, with `spikes` observed if one of the policies needs that."""
    bare = (split_parameters(each)[0] for each in policies)
    if not any(isinstance(p, SpikingPolicy) or _is_spiking(policy_name(p)) for p in bare):
        return options
    keys = options.get("observe", [])
    return options | {"observe": sorted({*([keys] if isinstance(keys, str) else keys), "spikes"})}


def needs_lidar(policy: Any) -> bool:
    bare, _ = split_parameters(policy)
    return bare == "dwa" if isinstance(bare, str) else bare is Dwa or isinstance(bare, Dwa)


def options_for(policy: Any, source: EnvSource, options: dict[str, Any]) -> dict[str, Any]:
    """The options, with the sensors that this policy cannot do without."""
    return source.with_lidar(options) if needs_lidar(policy) else with_their_keys([policy], options)


def maker_of(policy: Any) -> Any:
    """The class, function or object that takes a policy's parameters; None for a trained one."""
    bare, _ = split_parameters(policy)
    if not isinstance(bare, str):
        return bare
    return import_object(bare, "policy") if _is_own_code(bare) else CONTROLLERS.get(bare)


def _is_own_code(name: str) -> bool:
    return is_code(name) and not Path(name).expanduser().is_dir()


def _named(name: str, batch: BatchedEnv | None, parameters: dict[str, Any]) -> Any:
    if name in CONTROLLERS:
        if batch:
            known = _known(batch)
            accepted = inspect.signature(CONTROLLERS[name]).parameters
            parameters = {key: known[key] for key in known.keys() & accepted.keys()} | parameters
        controller = construct(name, CONTROLLERS[name], parameters)
        sizes = controller.action_size, batch and _known(batch)["action_size"]
        if sizes == (1, 2):
            return AtFullSpeed(controller)
        if batch and sizes[0] != sizes[1]:
            needed = dict.fromkeys(controller.needs) | {"action": (sizes[0],)}
            lines = key_misfits(needed, shapes_of(batch.observation_space, batch.action_space))
            hint = f"{name} is for another task; try {batch.usual_policies[0]}. It"
            refuse(hint, [*lines], batch.observation_space)
        return controller
    path = Path(name).expanduser()
    if _is_spiking(name) and not parameters:
        return SpikingPolicy(
            rsnn.Rsnn.load(name), TrainedOn(robot=JACKAL if name == "rsnn" else None)
        )
    if name == "ppo":
        if batch and not hasattr(batch, "shipped_agent"):
            raise UsageError("No ppo agent ships for this environment. Train one, and give that.")
        path = MODELS / (batch.shipped_agent if batch else STEERING_AGENT)
    elif name in AGENTS:
        path = MODELS / f"{name}.onnx"
    elif (path / "policy.onnx").is_file():
        path = path / "policy.onnx"
    elif path.is_dir() and (inner := sorted(path.glob("seed-*"))):
        raise UsageError(
            f"{name} holds an agent for each seed, which only `compare` takes together. "
            f"Give one, such as {inner[0]}."
        )
    elif (path / CONFIG_FILE).is_file():
        raise UsageError(
            f"{name} holds no policy.onnx. If its training was cut short, go on with "
            f"`taugym train resume {name}`, or give its checkpoint.zip."
        )
    elif path.is_dir() and (saved := sorted(path.glob("*.zip"))):
        if len(saved) > 1:
            raise UsageError(f"{name} holds several models. Give one, such as {saved[0]}.")
        path = saved[0]
    elif path.suffix.lower() not in (".onnx", ".zip"):
        error = unknown("policy", name, POLICY_NAMES)
        raise UsageError(f"{error} Or give an .onnx, .zip or .py file, or module:name.")
    if path.suffix.lower() == ".zip" and parameters.keys() <= {"vec_normalize"}:
        return import_extra("taugym.agents.checkpoints", "train").read_agent(path, **parameters)
    if parameters:
        raise UsageError(
            f"{name} takes no {min(parameters)}. Only the analytic policies and your own code take "
            "parameters, and a .zip takes vec_normalize."
        )
    return open_agent(path)


def load_policy(
    policy: Any, env: Any = None, *, vec_normalize: Any = None, **parameters: Any
) -> Policy:
    """A policy with Stable-Baselines3's `predict`.

    Args:
        policy: A name from `taugym list`, an `.onnx` file, a training run's folder, an SB3 `.zip`,
            `module:name`, `file.py:name`, or the object itself: a policy, its class, or a function
            from one observation to an action.
        env: The policy is fitted to its robot and camera, and checked against its spaces.
        vec_normalize: The `VecNormalize` that an SB3 agent was trained behind, or the file that
            this saved. By default, the one that is attached to the model or lies beside the `.zip`.
        **parameters: For a law or your own code, as in `distance=1.5`. `published=True` gives a
            law its values from before tuning. With `transfer=True`, a trained agent runs on a
            robot, or at a rate or camera yaw, that it was not trained on.
    """
    batch, name = _batch_of(env), policy_name(policy)
    transfer = parameters.pop("transfer", False)
    bare, given = split_parameters(policy)
    transfer, given = given.pop("transfer", transfer), given | parameters
    if isinstance(bare, str) and not _is_own_code(bare):
        if vec_normalize is not None:
            given["vec_normalize"], vec_normalize = vec_normalize, None
        policy = _named(bare, batch, given)
    else:
        policy = construct(policy_name(bare), maker_of(bare), given)
    if any(base.__module__.startswith("stable_baselines3.") for base in type(policy).__mro__):
        policy = AgentPolicy(policy, vec_normalize)
    elif vec_normalize is not None:
        raise UsageError(f"vec_normalize is for a Stable-Baselines3 agent, and {name} is not one.")
    elif not hasattr(policy, "predict"):
        if not callable(policy):
            raise UsageError(f"{name} is not a policy: it has no `predict` and is not a function.")
        policy = FunctionPolicy(policy, None if env is None else _spaces(env)[0])
    if isinstance(policy, TrainedPolicy) and str(transfer).lower() in ("true", "1"):
        policy = copy.copy(policy)
        policy.trained_on = policy.trained_on.model_copy(update={"robot": None})
    if env is not None:
        check_fit(name, policy, env)
    if batch and hasattr(policy, "fitted_to"):
        policy = policy.fitted_to(_known(batch))
    fitted: Policy = policy
    return fitted


def policy_name(policy: Any) -> str:
    if isinstance(policy, Variant):
        return policy_name(policy.policy) + written(policy.parameters)
    if isinstance(policy, str | os.PathLike):
        return str(policy)
    return str(getattr(policy, "__name__", type(policy).__name__))
