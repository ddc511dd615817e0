"""taugym's worlds in the simulators that people would use instead, each set up to be quick."""

import contextlib
import math
import os
import tempfile
import time
import weakref
from functools import partial
from pathlib import Path

import numpy as np

from taugym.core.camera import FIELD_OF_VIEW, MOUNT_HEIGHT
from taugym.core.grid import COLUMNS, RANGE, ROWS
from taugym.core.lidar import Lidar
from taugym.robots.wheeled import JACKAL, TRACK, WHEEL_RADIUS
from taugym.sim.bullet.client import require_pybullet
from taugym.sim.bullet.jackal import urdf_of
from taugym.sim.bullet.scene import half_sizes, quaternion_of
from taugym.sim.render.shading import FAR
from taugym.sim.worlds.model import Kind, shapes_of

NEAR = 0.05


def vertical_degrees(size):
    return math.degrees(2 * math.atan(math.tan(FIELD_OF_VIEW / 2) * size[1] / size[0]))


def embree_scene(instances):
    from embreex import mesh_construction, rtcore_scene

    scene, triangles = rtcore_scene.EmbreeScene(), [each.triangles() for each in instances]
    mesh_construction.TriangleMesh(scene, np.concatenate(triangles).astype(np.float32))
    return scene


class BulletClient:
    """PyBullet's Python interface, with every function bound to a simulation of its own."""

    def __init__(self):
        self._id = (bullet := require_pybullet()).connect(bullet.DIRECT)
        weakref.finalize(self, bullet.disconnect, self._id)

    def __getattr__(self, name):
        found = getattr(require_pybullet(), name)
        setattr(self, name, partial(found, physicsClientId=self._id) if callable(found) else found)
        return getattr(self, name)


def add_body(client, shape, color=(1, 1, 1)):
    half, kind = half_sizes(shape), {Kind.CYLINDER: "CYLINDER", Kind.CAPSULE: "CAPSULE"}
    kind = getattr(client, f"GEOM_{kind.get(shape['kind'], 'BOX')}")
    solid = client.createCollisionShape(kind, half[0], half, 2 * half[2])
    visual = client.createVisualShape(kind, half[0], half, 2 * half[2], rgbaColor=[*color, 1])
    pose = shape["center"].tolist(), quaternion_of(shape)
    return client.createMultiBody(0, solid, visual, *pose, useMaximalCoordinates=True)


def bare_step_rate(velocities):
    """Control periods a second, of the same Jackal on an empty floor. Only the physics is timed."""
    client, spent, sides = BulletClient(), 0.0, np.array([-1, 1, -1, 1])
    client.setGravity(0, 0, -9.81)
    client.setPhysicsEngineParameter(fixedTimeStep=0.025, numSubSteps=5, numSolverIterations=20)
    floor = client.createMultiBody(0, client.createCollisionShape(client.GEOM_PLANE))
    client.changeDynamics(floor, -1, lateralFriction=1.0)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "jackal.urdf")).write_text(urdf_of(JACKAL))
        flags = client.URDF_USE_INERTIA_FROM_FILE | client.URDF_USE_IMPLICIT_CYLINDER
        jackal = client.loadURDF(str(path), flags=flags)
    for wheel in range(4):
        client.changeDynamics(jackal, wheel, lateralFriction=0.9)
    for speed, turn_rate in velocities * 5:
        rates = (speed + sides * turn_rate * 1.45 * TRACK / 2) / WHEEL_RADIUS
        client.setJointMotorControlArray(
            jackal, range(4), client.VELOCITY_CONTROL, targetVelocities=rates, forces=[12] * 4
        )
        started = time.perf_counter()
        client.stepSimulation(), client.stepSimulation()
        spent += time.perf_counter() - started
    return 5 * len(velocities) / spent


class BulletPeer:
    def __init__(self, worlds, index=0):
        self.client = BulletClient()
        for shape in shapes_of(worlds, index):
            add_body(self.client, shape, worlds.materials["color"][index, shape["surface"]])

    def rays(self, pose):
        """The arguments of `rayTestBatch` for one ray a cell. Making them is not timed."""
        x, y, heading = pose
        spread = math.tan(FIELD_OF_VIEW / 2)
        left, up = np.meshgrid(np.linspace(1, -1, COLUMNS), np.linspace(0.75, -0.75, ROWS))
        ends = complex(x, y) + RANGE * (1 + 1j * spread * left) * np.exp(1j * heading)
        ends = np.stack([ends.real, ends.imag, MOUNT_HEIGHT + RANGE * spread * up], axis=-1)
        return [[x, y, MOUNT_HEIGHT]] * (ROWS * COLUMNS), ends.reshape(-1, 3).tolist()

    def beams(self, pose, bearings, reach):
        """Likewise for a lidar's beams."""
        (x, y, heading), height = pose, Lidar.height
        ends = complex(x, y) + reach * np.exp(1j * (bearings + heading))
        return [[x, y, height]] * len(ends), [[end.real, end.imag, height] for end in ends]

    def picture(self, pose, size):
        """RGBA and the depth buffer, with no shadows and no segmentation."""
        client, (x, y, heading) = self.client, pose
        target = x + math.cos(heading), y + math.sin(heading), MOUNT_HEIGHT
        return client.getCameraImage(
            *size,
            client.computeViewMatrix((x, y, MOUNT_HEIGHT), target, (0, 0, 1)),
            client.computeProjectionMatrixFOV(vertical_degrees(size), size[0] / size[1], NEAR, FAR),
            shadow=0,
            flags=client.ER_NO_SEGMENTATION_MASK,
            renderer=client.ER_TINY_RENDERER,
        )[2:4]


class MujocoPeer:
    """Software OpenGL with no shadows or multisampling; one pass gives both buffers.

    `textured` puts one small repeating picture on every primitive. `meshes` bring their own.
    """

    def __init__(self, worlds, size, textured, index=0, meshes=()):
        os.environ["MUJOCO_GL"] = "osmesa"
        import mujoco

        self.mujoco, spec = mujoco, mujoco.MjSpec()
        spec.visual.quality.offsamples = spec.visual.quality.shadowsize = 0
        spec.visual.quality.numquads = 1
        spec.visual.global_.offwidth, spec.visual.global_.offheight = size
        spec.visual.global_.fovy = vertical_degrees(size)
        spec.stat.extent, spec.visual.map.znear, spec.visual.map.zfar = 1, NEAR, FAR
        if textured:
            picture = {"builtin": mujoco.mjtBuiltin.mjBUILTIN_CHECKER, "width": 64, "height": 64}
            spec.add_texture(name="tiles", type=mujoco.mjtTexture.mjTEXTURE_2D, **picture)
            material = spec.add_material(name="tiled", texuniform=True, specular=0)
            material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
        types = mujoco.mjtGeom
        round_types = {Kind.CYLINDER: types.mjGEOM_CYLINDER, Kind.CAPSULE: types.mjGEOM_CAPSULE}
        self._add_meshes(spec, meshes)
        for shape in () if meshes else shapes_of(worlds, index):
            half, turn = np.maximum(shape["half"], 1e-3), np.empty(4)
            axes = np.stack([shape[f"{axis}_axis"] for axis in "xyz"], axis=1)
            mujoco.mju_mat2Quat(turn, axes.astype(float).ravel())
            sizes = {Kind.PLANE: (100, 100, 1e-3)} | dict.fromkeys(round_types, half[[0, 2, 2]])
            spec.worldbody.add_geom(
                type=round_types.get(shape["kind"], types.mjGEOM_BOX),
                size=sizes.get(shape["kind"], half),
                pos=shape["center"],
                quat=turn,
                material="tiled" if textured else "",
                rgba=[*worlds.materials["color"][index, shape["surface"]], 1],
            )
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        mujoco.mj_forward(self.model, self.data)
        self.gl = mujoco.GLContext(*size)
        self.gl.make_current()
        self.context = mujoco.MjrContext(self.model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.context)
        self.scene, self.options = mujoco.MjvScene(self.model, 10_000), mujoco.MjvOption()
        self.scene.flags[:] = 0
        self.scene.flags[mujoco.mjtRndFlag.mjRND_CULL_FACE] = 1
        self.camera, self.viewport = mujoco.MjvCamera(), mujoco.MjrRect(0, 0, *size)
        self.rgb = np.empty((size[1], size[0], 3), np.uint8)
        self.depth = np.empty((size[1], size[0]), np.float32)

    def _add_meshes(self, spec, instances):
        mujoco, pictures = self.mujoco, set()
        parts = [part for each in instances for part in each.mesh.transformed(each.pose).parts]
        for number, part in enumerate(parts):
            mesh = spec.add_mesh(
                name=f"{number}", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
            )
            mesh.uservert, mesh.userface = part.vertices.ravel(), part.faces.ravel()
            material = spec.add_material(name=mesh.name, specular=0)
            if part.picture:
                name, (height, width, _) = part.picture.digest, part.picture.pixels.shape
                if name not in pictures:
                    pictures.add(name)
                    flat = {"type": mujoco.mjtTexture.mjTEXTURE_2D, "nchannel": 3}
                    texture = spec.add_texture(name=name, width=width, height=height, **flat)
                    texture.data = part.picture.pixels[::-1, :, :3].tobytes()
                mesh.usertexcoord = part.uv.ravel()
                material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
            unseen = {"contype": 0, "conaffinity": 0, "type": mujoco.mjtGeom.mjGEOM_MESH}
            spec.worldbody.add_geom(meshname=mesh.name, material=mesh.name, **unseen)

    def picture(self, pose, height=MOUNT_HEIGHT):
        mujoco, camera, (x, y, heading) = self.mujoco, self.camera, pose
        camera.lookat[:] = x + math.cos(heading), y + math.sin(heading), height
        camera.distance, camera.azimuth, camera.elevation = 1, math.degrees(heading), 0
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self.model, self.data, self.options, None, camera, everything, self.scene
        )
        mujoco.mjr_render(self.viewport, self.scene, self.context)
        mujoco.mjr_readPixels(self.rgb, self.depth, self.viewport, self.context)
        return self.rgb[::-1], self.depth[::-1]

    def close(self):
        """Left to the garbage collector, this would wipe the next peer's objects."""
        assert self.rgb.std() > 0, "MuJoCo drew nothing"
        self.context.free()
        self.gl.free()


class DoomPeer(contextlib.AbstractContextManager):
    """ViZDoom's `my_way_home` through its own interface, with a screen and a depth buffer."""

    def __init__(self, size, rgb):
        import vizdoom

        self._game = game = vizdoom.DoomGame()
        self._scratch = tempfile.TemporaryDirectory()  # for the files that the engine leaves
        game.load_config(f"{vizdoom.scenarios_path}/my_way_home.cfg")
        game.set_window_visible(False)
        game.set_screen_resolution(getattr(vizdoom.ScreenResolution, "RES_{}X{}".format(*size)))
        game.set_screen_format(vizdoom.ScreenFormat.RGB24 if rgb else vizdoom.ScreenFormat.GRAY8)
        game.set_depth_buffer_enabled(True)
        game.set_seed(0)
        with contextlib.chdir(self._scratch.name):
            game.init()
        self.buttons = game.get_available_buttons_size()
        self._actions = np.eye(self.buttons).tolist()

    def step(self, button):
        self._game.make_action(self._actions[button])
        if self._game.is_episode_finished():
            self._game.new_episode()
        state = self._game.get_state()
        return state.screen_buffer, state.depth_buffer

    def __exit__(self, *_):
        self._game.close()
        self._scratch.cleanup()
