"""Gazebo's SDF worlds and models."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from taugym.core.arrays import FloatArray
from taugym.sim.worlds.files.plan import Plan, Solid
from taugym.sim.worlds.files.sdf_elements import Node, parse_sdf
from taugym.sim.worlds.files.sdf_poses import Scope, read_pose
from taugym.sim.worlds.files.sdf_shapes import check_is_floor, solids_of

# The last part of a model:// or Fuel address, which may end in a version.
_STOCK_MODEL = re.compile(r"(?:^|/)(?:(ground(?:_| |%20)plane)|sun)(?:/\d+)?/?$", re.IGNORECASE)

Saved = dict[tuple[str, str], Node]  # one level of a <state>, by tag and name


def _saved_in(state: Node | None) -> Saved:
    if state is None:
        return {}
    for newer in state.children("model_state", "link_state"):
        raise newer.error("cannot be read; remove it, and put its poses in the <model>")
    return {(node.tag, node.name): node for node in state.children("model", "link")}


def _final_pose(state: Node | None, defined: FloatArray) -> FloatArray:
    """A <state> holds poses in the world's frame, and they win over those of the definition."""
    if state is None or (pose := state.optional("pose")) is None:
        return defined
    if pose.attribute("relative_to") not in ("", "world"):
        raise pose.error("has relative_to; give poses in a <state> in the world's frame")
    return read_pose(pose)


def _check_include(include: Node, scope: Scope, origin: FloatArray) -> None:
    uri = include.required("uri").text
    if (stock := _STOCK_MODEL.search(uri)) is None:
        raise include.error(f"of {uri} cannot be resolved; paste that <model> in its place")
    if stock[1]:
        check_is_floor(include, origin @ scope.pose_of(include))


def _link_solids(link: Node, scope: Scope, pose: FloatArray, state: Node | None) -> Iterator[Solid]:
    """`state` is that of the link's model."""
    scale = state.optional("scale") if state else None
    factors = scale.numbers(3, positive=True) if scale else [1.0, 1.0, 1.0]
    # The camera must see a link that has only visuals, and here whatever is seen is solid.
    for part in list(link.children("collision")) or link.children("visual"):
        where = pose @ scope.pose_in_link(part, link)
        yield from solids_of(part.required("geometry"), where, factors)


def _solids(
    members: list[Node], scope: Scope, origin: FloatArray, state: Node | None
) -> Iterator[Solid]:
    """The solids among the children of a world or a model, which stands at `origin`."""
    saved = _saved_in(state)
    for member in members:
        if member.tag in ("model", "link"):
            own_state = saved.get((member.tag, member.name))
            pose = _final_pose(own_state, origin @ scope.pose_of(member))
            if member.tag == "link":
                yield from _link_solids(member, scope, pose, state)
            else:
                yield from _solids(list(member.children()), scope.inside(member), pose, own_state)
        elif member.tag == "include":
            _check_include(member, scope, origin)
        elif member.tag in ("actor", "population", "road"):
            raise member.error("cannot be built; remove it, or replace it with models")


def read_sdf(path: Path) -> Plan:
    root = parse_sdf(path)
    world = root.optional("world")
    if world is None and not any(root.children("model")):
        raise root.error("the file has no <world> or <model>")
    members = list(root.children())
    state = world.optional("state") if world else None
    if world:
        members += world.children()
    deleted: set[str] = set()
    if state:
        members += (new for block in state.children("insertions") for new in block.children())
        deleted = {name.text for block in state.children("deletions") for name in block.children()}
    kept = [member for member in members if not member.name or member.name not in deleted]
    return Plan(str(path), list(_solids(kept, Scope(members, "world"), np.eye(4), state)))
