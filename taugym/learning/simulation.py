"""The simulated robots that networks learn from and are scored on."""

from typing import Any

from taugym.controllers import CONTROLLERS
from taugym.core.errors import UsageError
from taugym.core.policy import BatchPolicy, Policy
from taugym.envs.navigation import Navigation
from taugym.envs.sources import simulated_source


def navigation_source(
    env_id: str, given: dict[str, Any], network: str, fixed: tuple[str, ...] = ("rate", "grid_size")
) -> tuple[type[Navigation], dict[str, Any]]:
    """An id's type of batch, and its options with those that it was registered with.

    Args:
        env_id: Of a corridor or a vineyard.
        given: Options.
        network: The perception whose input is wanted.
        fixed: Options that this work cannot vary.
    """
    source = simulated_source(env_id)
    if not (source.is_native and issubclass(source.batch_type, Navigation)):
        raise UsageError(f"This needs one of taugym's corridors or vineyards, not {env_id}.")
    if given.get("perception", network) not in (network, "geometric"):
        raise UsageError(f"This is for perception={network}, not {given['perception']}.")
    options = source.options(given)
    for name in fixed:
        if getattr(options, name) != (usual := type(options).model_fields[name].default):
            raise UsageError(f"This network learns and is scored only with {name}={usual}.")
    return source.batch_type, source.defaults | given


def law_for(batch: Navigation, name: str, action_size: int = 1) -> Policy:
    """An analytic law, fitted to the batch's robot and camera."""
    law, known = CONTROLLERS[name](), batch.options.for_policies | {"action_size": action_size}
    return law.fitted_to(known) if isinstance(law, BatchPolicy) else law
