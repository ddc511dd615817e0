"""Intersects sixteen rays with one shape.

Each test gives the nearness of the surface and a margin: how many pixels inside the silhouette
the ray passes, negative outside it. The margin's sign decides depth, and its size smooths edges.
"""

from taugym.core.arrays import FloatArray, Record
from taugym.jit import simd
from taugym.jit.compiled import inline
from taugym.jit.simd import Simd
from taugym.sim.render.textures import leaf_margin
from taugym.sim.worlds.model import Kind


@inline
def along_line(line: FloatArray, column: Simd, row: Simd) -> Simd:
    return line[0] + line[1] * column + line[2] * row


@inline
def ray(seen: Record, column: Simd, row: Simd) -> tuple[Simd, Simd, Simd]:
    return (
        along_line(seen.ray_x, column, row),
        along_line(seen.ray_y, column, row),
        along_line(seen.ray_z, column, row),
    )


@inline
def point_at(seen: Record, column: Simd, row: Simd, depth: Simd) -> tuple[Simd, Simd, Simd]:
    """Where the rays are at that depth, in the shape's frame."""
    x, y, z = ray(seen, column, row)
    return seen.eye[0] + x * depth, seen.eye[1] + y * depth, seen.eye[2] + z * depth


@inline
def flat_nearness(seen: Record, column: Simd, row: Simd) -> Simd:
    nearness = along_line(seen.faces[0], column, row)
    for face in range(1, 3):
        if face < seen.face_count:
            nearness = min(nearness, along_line(seen.faces[face], column, row))
    return nearness


@inline
def flat_margin(seen: Record, column: Simd, row: Simd) -> Simd:
    margin = along_line(seen.edges[0], column, row)
    if seen.edge_count > 1:
        for edge in range(1, 4):
            margin = min(margin, along_line(seen.edges[edge], column, row))
        if seen.edge_count > 4:
            for edge in range(4, 6):
                margin = min(margin, along_line(seen.edges[edge], column, row))
    return margin


@inline
def _pass_sphere(seen: Record, direction: Simd, center_z: Simd) -> tuple[Simd, Simd]:
    """Depth at which rays enter a sphere on the shape's axis, and how close they pass."""
    dx, dy, dz = direction
    x, y, z = simd.splat(seen.eye[0]), simd.splat(seen.eye[1]), seen.eye[2] - center_z
    per_length = 1.0 / (dx * dx + dy * dy + dz * dz)
    closest = (0.0 - x * dx - y * dy - z * dz) * per_length
    x, y, z = x + dx * closest, y + dy * closest, z + dz * closest
    miss = x * x + y * y + z * z
    inside = simd.sqrt(max(seen.half[0] * seen.half[0] - miss, 0.0) * per_length)
    return closest - inside, simd.sqrt(miss)


@inline
def hit_round(seen: Record, column: Simd, row: Simd, capsule: bool) -> tuple[Simd, Simd]:
    dx, dy, dz = direction = ray(seen, column, row)
    x, y, z = seen.eye[0], seen.eye[1], seen.eye[2]
    radius, top = seen.half[0], seen.half[2]
    dx = simd.where(abs(dx) < 1e-7, 1e-7, dx)  # a ray exactly along the axis would give 0 / 0
    flat = dx * dx + dy * dy
    per_flat = 1.0 / flat
    closest = (0.0 - x * dx - y * dy) * per_flat
    across = x * dy - y * dx
    miss = across * across * per_flat
    inside = simd.sqrt(max(radius * radius - miss, 0.0) * per_flat)
    depth = closest - inside  # on the endless tube
    if capsule:
        _, gap = _pass_sphere(seen, direction, max(min(z + dz * closest, top), -top))
        depth, _ = _pass_sphere(seen, direction, max(min(z + dz * depth, top), -top))
        margin = radius - gap
    else:
        enters, leaves = z + dz * depth, z + dz * (closest + inside)
        past_end = max(min(enters, leaves), 0.0 - max(enters, leaves)) - top
        slant = simd.sqrt(flat / (flat + dz * dz))
        margin = min(radius - simd.sqrt(miss), 0.0 - past_end * slant)
        on_cap = (max(min(enters, top), -top) - z) / dz
        depth = simd.where((abs(enters) > top) & (abs(dz) > 1e-3), on_cap, depth)
    nearness = 1.0 / depth
    return nearness, simd.where(depth > 0.0, margin * nearness * seen.focal, -1.0)


@inline
def hit(
    seen: Record, material: Record, column: Simd, row: Simd, hidden_below: Simd
) -> tuple[Simd, Simd]:
    """Nearness and margin. Leaves are cut out only where they are nearer than `hidden_below`."""
    if seen.kind >= Kind.CYLINDER:
        return hit_round(seen, column, row, seen.kind == Kind.CAPSULE)
    nearness, margin = flat_nearness(seen, column, row), flat_margin(seen, column, row)
    if material.leafy and simd.any_of((margin > -0.5) & (nearness > hidden_below)):
        x, y, _ = point_at(seen, column, row, 1.0 / max(nearness, 1e-3))
        margin = min(margin, leaf_margin(material, x + seen.shift, y))
    return nearness, margin


@inline
def keep_nearest(
    seen: Record, material: Record, column: Simd, row: Simd, nearest: FloatArray, at: int
) -> None:
    """Update sixteen entries of a depth buffer, from `at` on."""
    before = simd.load(nearest, at)
    nearness, margin = hit(seen, material, column, row, before)
    simd.store(nearest, at, simd.where(margin > 0.0, max(nearness, before), before))
