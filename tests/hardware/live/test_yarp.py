import contextlib
import shlex
import signal
import struct
import threading
import time

import gymnasium as gym
import numpy as np
import pytest

from taugym.core.errors import UsageError
from taugym.events import join
from taugym.hardware.yarp import atis
from taugym.hardware.yarp.atis import AtisSource
from taugym.hardware.yarp.board import Board
from taugym.hardware.yarp.network import bindings
from taugym.hardware.yarp.server import EventPort, FakeArm
from taugym.robots import arm
from taugym.tools.serving import icub_settings
from tests.atis_logs import random_events, write_log
from tests.hardware.fixed_circle import FixedCircle
from tests.hardware.live.peers import COMPILING, Process, middleware, taugym, until


@pytest.fixture(scope="module", autouse=True)
def yarp():
    with middleware("yarp"):
        yield bindings()


class Station:
    """A fake arm, and an event port that sends empty packets while `sending`."""

    def __init__(self, stack):
        self._stack, self._namespace = stack, f"rig{time.monotonic_ns()}"
        self.options = icub_settings(self._namespace) | {"forecaster": "none"}
        self.options |= {"connect_timeout": 30, "timeout": 30}
        self.arm = stack.enter_context(contextlib.closing(FakeArm(self.options["arm_port"])))
        self.port = stack.enter_context(contextlib.closing(EventPort(self.options["events_port"])))
        self.sending, self.extra, self._done = True, [], threading.Event()
        (thread := threading.Thread(target=self._send)).start()
        stack.callback(thread.join)
        stack.callback(self._done.set)

    def _send(self):
        while not self._done.wait(0.01):
            if self.extra:
                self.port.send_wire(self.extra.pop(), time.monotonic())
            if self.sending:
                self.port.send(join([]), int(time.monotonic() * 1e6), 10_000)

    def angles(self):
        return until(self.arm.board.angles_if_any)[0]

    def modes(self):
        return [*until(lambda: self.arm.board.modes(range(8))).values()]

    def set_modes(self, modes):
        until(lambda: self.arm.board.set_modes(modes), "the change of mode")

    def add(self, part, joints):
        """A fake board beside the arm. Returns its process, and a function that moves it."""
        port = f"/{self._namespace}/{part}"
        devices = "--wrapper_device controlBoard_nws_yarp --attached_device fakeMotionControl"
        command = f"yarpdev --device deviceBundler {devices} --name {port} --period 0.01"
        process = self._stack.enter_context(
            Process(*command.split(), "--GENERAL::Joints", str(joints))
        )
        board = self._stack.enter_context(contextlib.closing(Board(port, 30)))
        until(lambda: board.set_modes(dict.fromkeys(range(joints), "posd")))

        def arrived(joint, degrees):
            board.put([joint], np.array([degrees], float))
            return until(board.angles_if_any)[0][joint] == degrees

        return process, lambda joint, degrees: until(lambda: arrived(joint, degrees))

    def make(self, paddle=True, **options):
        env = gym.make("HandoverICub-v0", **self.options | options)
        if paddle:
            env.unwrapped.batch._perception.tracker = FixedCircle(1.0)
        return contextlib.closing(env)


@pytest.fixture
def station():
    with contextlib.ExitStack() as stack:
        yield Station(stack)


def test_intercept_completes_served_handovers():
    with taugym("serve Handover-v0 --episodes 5") as server:
        invitation = server.expect("Drive it with", COMPILING)
        command = shlex.join(shlex.split(invitation.split(": ")[1])[1:])
        quick = "--set max_speed=0.5 --set max_joint_speed=3 --set delay=0.05"
        with taugym(f"{command} --arm --episodes 9 --set timeout=30 {quick}") as driver:
            endings = [server.expect("Seed", COMPILING) for _ in range(5)]
    assert sum("Took the paddle" in line for line in endings) >= 3, (endings, driver.lines)


@pytest.mark.parametrize("legacy", [False, True])
def test_what_the_data_player_sends_decodes_exactly(yarp, tmp_path, legacy):
    sent, name = random_events(20_000, seconds=2.0), f"/file{legacy:d}/AE:o"
    (tmp_path / "left").mkdir()
    form = write_log(tmp_path / "left" / "data.log", sent, legacy)
    (tmp_path / "left" / "info.log").write_text(f"Type: Bottle;\n[0.0] {name} [connected]\n")

    def tell(*words):
        command, reply = yarp.Bottle(" ".join(words)), yarp.Bottle()
        assert client.write(command, reply)

    with (
        Process("yarpdataplayer-console") as player,
        contextlib.closing(yarp.RpcClient()) as client,
    ):
        client.open(f"/test{legacy:d}/rpc")
        until(lambda: yarp.Network.connect(client.getName(), "/yarpdataplayer/rpc:i"))
        tell("load", f'"{tmp_path}"')
        with contextlib.closing(AtisSource(name, timeout=20, **form)) as source:
            # After a stall the player sends all that is due at once, and unless strict drops some.
            tell("setStrict", "1")
            tell("play")
            until(lambda: source.packets, "the first packet")
            player.child.send_signal(signal.SIGSTOP)
            time.sleep(1)
            player.child.send_signal(signal.SIGCONT)
            until(lambda: source.packets == 100, "the last packet")
            found, dropped = source.take()[0], source.dropped
        tell("quit")
    found["t"] -= found["t"][0] - sent["t"][0]
    np.testing.assert_array_equal(found, sent)
    assert dropped == 0


def test_unarmed_the_arm_stays_put(station):
    before = station.angles()
    with station.make() as env:
        env.reset()
        infos = [env.step([1, 1, 1, step % 2])[4] for step in range(10)]
    assert not any(info["sent"] or info["grasped"] for info in infos)
    assert np.linalg.norm(infos[0]["command"][:3]) == pytest.approx(0.1)
    np.testing.assert_array_equal(station.angles(), before)


def test_with_no_paddle_an_armed_arm_neither_moves_nor_grasps(station):
    with station.make(False, armed=True) as env:
        env.reset()
        before = station.angles()
        infos = [env.step([1, 1, 1, step % 2])[4] for step in range(20)]
        np.testing.assert_allclose(station.angles(), before, atol=1e-6)
    assert not any(info["grasped"] for info in infos)
    assert "paddle lost" in {info["stopped_by"] for info in infos}


def test_commands_reach_the_board_within_its_limits_and_our_speeds(station):
    with station.make(armed=True, max_speed=0.4, max_joint_speed=1.0) as env:
        env.reset()
        started, path = time.monotonic(), [station.angles()]
        for way in [0, -1, -1], [-1, 1, 1], [1, 0, 1]:
            for _ in range(40):
                until(lambda way=way: env.step([*way, 0])[4]["sent"], "a command")
                path.append(station.angles())
        seconds = time.monotonic() - started

        def hand_error():
            seen = env.step(np.zeros(4))[0]["hand"][:3]
            return np.abs(seen - arm.hand_at(np.radians(station.angles()[: arm.COUNT]))).max()

        until(lambda: hand_error() <= 0.03, "agreement on the hand's place")
    angles = np.radians(path)[:, : arm.COUNT]
    assert (angles >= arm.LOWEST - 1e-3).all()
    assert (angles <= arm.HIGHEST + 1e-3).all()
    assert (np.minimum(angles - arm.LOWEST, arm.HIGHEST - angles) < 1e-3).any()
    assert 1 < np.abs(np.diff(angles, axis=0)).max(axis=1).sum() <= 1.05 * seconds


def test_a_grasp_closes_the_joints_calls_the_function_and_ends_the_episode(station):
    calls = []
    grasp = {"grasp_joints": {7: 200}, "finger_speed": 300, "on_grasp": lambda: calls.append(1)}
    with station.make(armed=True, stale_after=1, **grasp) as env:  # a stop would halt the fingers
        env.reset()
        until(lambda: env.step([0, 0, 0, 1])[2])
        until(lambda: station.angles()[7] == 90, "the clamped grasp")
        env.step([0, 0, 0, 0])
        env.reset()
        until(lambda: station.angles()[7] == 0, "the hand's opening")
    assert calls == [1]


@pytest.mark.parametrize("cause", ["silence", "stall", "nan", "malformed", "close"])
def test_the_arm_stops(station, cause):
    with station.make(armed=True, max_speed=0.02, timeout=2) as env:
        env.reset()
        start = station.angles()
        until(lambda: env.step([0, 0, 1, 0]) and np.abs(station.angles() - start).max() > 1)
        station.sending = cause != "silence"
        station.extra += [struct.pack("<4i2s4i3s", 256, 3, 4, 2, b"AE", 1, 9, 4, 3, b"abc")] * (
            cause == "malformed"
        )
        if cause == "close":
            env.close()
        elif cause != "stall":
            message = {
                "silence": "nothing new has come for 2 s",
                "nan": "NaN",
                "malformed": "malformed",
            }
            with pytest.raises(UsageError, match=message[cause]):
                until(lambda: env.step([0, 0, np.nan if cause == "nan" else 1, 0]) is None)
        time.sleep(1)
        stopped = station.angles()
        time.sleep(0.5)
        np.testing.assert_array_equal(station.angles(), stopped)
        assert arm.hand_at(np.radians(stopped[:7]))[2] < 0.1  # well short of its reach


def test_it_will_not_arm_uncalibrated_or_from_outside_the_workspace(station):
    angles = station.options.pop("eye_angles")
    with station.make(armed=True) as env, pytest.raises(UsageError, match="needs eye_angles"):
        env.reset()
    station.arm.board.put(list(range(7)), np.array([10.0, 10, 0, 15, 0, 0, 0]))
    until(lambda: station.angles()[3] == 15)
    station.options["eye_angles"] = angles
    with station.make(armed=True) as env, pytest.raises(UsageError, match="outside its workspace"):
        env.reset()


def test_events_alone_record_and_replay(station, tmp_path):
    with station.make(False, arm_port="none", record=tmp_path / "run", memory="static") as env:
        live = [env.reset()[0]]
        station.sending = False
        time.sleep(0.1)
        source = env.unwrapped.batch.rig._source
        for step in range(5):
            events = random_events(500, seconds=0.04)
            events["t"] += 50_000 * step
            station.port.send(events, int(time.monotonic() * 1e6), 50_000)
            until(lambda: source._count, "the events' arrival")
            live.append(env.step(np.zeros(4))[0])
    replay = gym.make("HandoverICub-v0", replay=tmp_path / "run")
    np.testing.assert_equal(
        [replay.reset()[0], *(replay.step(np.zeros(4))[0] for _ in range(5))], live
    )
    assert live[-1]["memory"].any()


def test_a_slow_reader_loses_the_oldest_packets_and_counts_them(station, monkeypatch):
    monkeypatch.setattr(atis, "MAX_WAITING", 5000)
    station.sending, events = False, random_events(1000, seconds=0.01)
    with contextlib.closing(
        AtisSource(station.options["events_port"], timestamps=True, tick=1e-6)
    ) as source:
        for step in range(20):
            events["t"] += 10_000
            station.port.send(events, 10_000 * step + 1, 10_000)
        until(lambda: source.packets == 20)
        kept = source.take()[0]
        assert (len(kept), source.dropped, kept["t"][-1]) == (5000, 15, events["t"][-1])


def test_check_names_a_missing_port(station):
    ports = f"--set events_port={station.options['events_port']} --set arm_port=/absent"
    with taugym(f"drive HandoverICub-v0 --check {ports} --set connect_timeout=5") as checker:
        code, printed = checker.finish()
    assert code == 1
    assert "packets of events" in printed
    assert "no such control board" in printed


def test_a_missing_name_server_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setenv("YARP_NAMESPACE", "/nobody")
    with taugym("drive HandoverICub-v0 --set connect_timeout=2") as driver:
        code, printed = driver.finish()
    assert (code, "No YARP name server answers" in printed) == (1, True), printed


def test_serving_will_not_take_over_an_arm_that_is_there(station):
    with pytest.raises(UsageError, match="is in use"):
        FakeArm(station.options["arm_port"])


def test_an_arm_that_does_not_follow_latches_a_stop(station):
    with station.make(armed=True, max_speed=0.3, max_joint_speed=2) as env:
        env.reset()
        env.unwrapped.batch.rig._arm._board.put = lambda *_: None  # as if it were held
        until(lambda: env.step([0.3, 0, 1, 0])[2], "the stop")
        info = env.step([0.3, 0, 1, 0])[4]
    assert (info["armed"], info["stopped_by"]) == (False, "the arm does not follow")


def ending(env):
    """Drives on until the episode ends. Returns whether it is still armed, and why it stopped."""
    until(lambda: env.step([0, 0, 0.1, 0])[2], "the stop")
    info = env.step([0, 0, 0.1, 0])[4]
    return info["armed"], info["stopped_by"]


def test_it_arms_only_with_the_torso_at_zero_and_stops_when_that_moves(station):
    _, move = station.add("torso", 3)
    move(2, 10)
    with station.make() as env:
        env.reset()
        with pytest.raises(UsageError, match=r"torso is at \[0.0, 0.0, 10.0\] degrees"):
            env.unwrapped.arm()
        move(2, 1)
        until(lambda: all(finding.good for finding in env.unwrapped.batch.check()))
        env.unwrapped.arm()
        until(lambda: env.step([0, 0, 0.1, 0])[4]["sent"])
        move(0, -3)
        assert ending(env) == (False, "the torso moved")


def test_the_head_must_stay_where_it_was_at_the_first_arming(station):
    _, move = station.add("head", 6)
    move(0, -30)
    with station.make(armed=True) as env:
        env.reset()
        until(lambda: env.step([0, 0, 0.1, 0])[4]["sent"])
        move(4, 5)
        assert ending(env) == (False, "the head moved")
        with pytest.raises(UsageError, match=r"calibration holds for \[-30.0, 0.0"):
            env.unwrapped.arm()


def test_a_torso_that_falls_silent_stops_the_arm(station):
    process, _ = station.add("torso", 3)
    with station.make(armed=True, timeout=3) as env:
        env.reset()
        process.child.terminate()
        until(lambda: env.step([0, 0, 0.1, 0])[4]["stopped_by"] == "stale torso")
        with pytest.raises(UsageError, match="torso: nothing new has come"):
            until(lambda: env.step([0, 0, 0.1, 0]) is None)


def test_a_whole_icub_does_not_arm_without_its_torso_and_head(station):
    given = {"arm_port": "/icub/right_arm", "armed": True}
    with contextlib.closing(FakeArm(given["arm_port"])):
        refusal = pytest.raises(UsageError, match="/icub/torso: there is no such control board")
        with station.make(head_port="none", connect_timeout=2, **given) as env, refusal:
            env.reset()
        with station.make(head_port="none", torso_port="none", **given) as env:
            assert env.reset()[1]["armed"]


def test_control_modes_are_restored_on_disarming_and_on_closing(station):
    before = ["pos"] * 5 + ["mix", "posd", "pos"]
    station.set_modes(dict(enumerate(before)))
    with station.make() as env:
        env.reset()
        assert station.modes() == before
        for leave in env.unwrapped.disarm, env.close:
            env.unwrapped.arm()
            env.unwrapped.arm()
            until(lambda: station.modes() == ["posd"] * 8, "the taking over")
            leave()
            until(lambda: station.modes() == before, "the giving back")


@pytest.mark.parametrize(
    ("mode", "state"),
    [("idl", "is idle"), ("hwfa", "has a hardware fault"), ("torq", "is in torque mode")],
)
def test_a_joint_that_leaves_its_mode_stops_the_arm_and_is_left_alone(station, mode, state):
    station.set_modes(dict.fromkeys(range(8), "pos"))
    with station.make(armed=True) as env:
        env.reset()
        station.set_modes({3: mode})
        assert ending(env) == (False, f"joint 3 {state}")
        with pytest.raises(UsageError, match=f"joint 3 {state}. Put it in position control"):
            env.unwrapped.arm()
    until(lambda: station.modes() == ["pos"] * 3 + [mode] + ["pos"] * 4, "the giving back")


def test_it_does_not_arm_when_a_joint_ignores_the_mode(station, monkeypatch):
    station.set_modes(dict.fromkeys(range(8), "pos"))
    with station.make() as env:
        env.reset()
        control = env.unwrapped.batch.rig._arm._board._control
        real = control.setControlModes  # from here on, it reaches seven joints of the eight
        monkeypatch.setattr(control, "setControlModes", lambda n, *rest: real(min(n, 7), *rest))
        with pytest.raises(UsageError, match="not take direct position control: joint 7 is in"):
            env.unwrapped.arm()
        assert not env.step([0, 0, 1, 0])[4]["armed"]
        until(lambda: station.modes() == ["pos"] * 8, "the giving back")


@pytest.mark.parametrize("name", ["/atis3/AE:o", "/renamed/AE:o"])
def test_atis3_bridges_stray_bits_never_lose_events_in_silence(name):
    words = np.full(3000, 1 | 5 << 1 | 7 << 12 | 0x2F7 << 22, "<u4")
    head = struct.pack("<4i2s4i", 256, 3, 4, 2, b"AE", 1, 900, 4, words.nbytes)
    with (
        contextlib.closing(EventPort(name)) as port,
        contextlib.closing(AtisSource(name)) as source,
    ):
        port.send_wire(head + words.tobytes(), 1.0)
        until(lambda: source.packets)
        if name.startswith("/atis3"):
            assert source.take()[0][["x", "y", "p"]].tolist() == [(5, 7, 1)] * 3000
        else:
            with pytest.raises(UsageError, match="set bit_layout=atis3"):
                source.take()
