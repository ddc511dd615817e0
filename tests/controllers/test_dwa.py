import gymnasium as gym
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import taugym
from taugym.controllers import Dwa
from taugym.controllers.dwa.state import MEMORY
from taugym.core.errors import UsageError
from taugym.core.lidar import Lidar
from taugym.testing import assert_succeeds
from tests.scenes import CORRIDOR, VINEYARD

SPEED = {"control": "turn+speed"}


def scanning(ranges, goal=(8, 0)):
    seen = {"lidar": ranges, "velocity": [0, 0], "dt": [0.05], "goal": goal}
    return {key: np.float32(value) for key, value in seen.items()}


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        (CORRIDOR, {"layout": "mixed"}),
        (CORRIDOR, {"layout": "doorways"}),
        (CORRIDOR, {"layout": "dead_ends", "speed": 1.5}),
        (CORRIDOR, {"layout": "field", "speed": 2, "randomize": True} | SPEED),
        (CORRIDOR, {"lidar_fov": 3.2, "lidar_beams": 180, "lidar_range": 4, "rate": 10} | SPEED),
        (VINEYARD, {}),
    ],
)
def test_it_arrives_with_a_lidar_that_it_brings_itself(env_id, options):
    assert_succeeds(env_id, "dwa", at_least=0.8, episodes=10, perception="none", **options)


def test_its_marks_lie_on_the_walls_and_its_plan_keeps_off_them():
    env = gym.make(CORRIDOR, layout="zigzag", observe=["lidar"], **SPEED)
    policy, (observation, info), state = taugym.load_policy("dwa", env), env.reset(seed=1), None
    x, y, heading = info["pose"]
    for _ in range(200):
        action, state = policy.predict(observation, state)
        observation = env.step(action)[0]
    [own] = state[0].reshape(-1).view(MEMORY)
    solid = shapely.union_all(shapely.polygons(env.unwrapped.batch.plan_view(0).obstacles))
    marks, path = (
        complex(x, y) + each * np.exp(1j * heading)
        for each in (own["marks"][: own["mark_count"]], own["path"][:30])
    )
    assert np.ptp(marks.real) > 12  # it remembers what it has passed
    assert shapely.distance(solid, shapely.points(marks.real, marks.imag)).max() < 0.01
    assert shapely.distance(solid, shapely.points(path.real, path.imag)).min() > 0.215


def test_it_forgets_what_has_gone_but_not_what_it_cannot_see():
    policy, state, counts = Dwa(action_size=2), None, []
    for distance in 2, 0, np.inf:  # a post, then beams that are unknown, and then open space
        for _ in range(5):
            ranges = np.where(abs(Lidar().angles) < 0.1, distance, 30)
            state = policy.predict(scanning(ranges), state)[1]
        counts += state[0].reshape(-1).view(MEMORY)["mark_count"].tolist()
    assert counts[0] == counts[1] > 3
    assert counts[2] == 0


@settings(max_examples=30)
@given(st.floats(0.34, 0.8), st.floats(-0.6, 0.6), st.floats(0.3, 2))
def test_it_never_takes_a_speed_from_which_it_could_not_stop(distance, slant, top_speed):
    angles, policy, state = Lidar().angles, Dwa(top_speed=top_speed, action_size=2), None
    ranges = distance / np.cos(angles - slant).clip(1e-3)
    wall = shapely.affinity.rotate(shapely.box(distance, -9, 9, 9), slant, (0, 0), True)
    for _ in range(15):  # the wall stays where it is, while the commands build up
        (turn, share), state = policy.predict(scanning(ranges), state)
    speed, rate = share * top_speed, 1.5 * turn + 1e-9
    swept = rate * speed / (2 * policy.acceleration)
    robot = shapely.affinity.rotate(shapely.box(-0.254, -0.215, 0.254, 0.215), swept, (0, 0), True)
    stop = speed / rate * np.array([np.sin(swept), 1 - np.cos(swept)])
    assert not shapely.affinity.translate(robot, *stop).intersects(wall)


def test_it_stops_when_the_lidar_is_blind():
    policy = Dwa(action_size=2)
    action, state = policy.predict(scanning(np.full(720, np.inf)))
    assert action[1] > 0
    assert not policy.predict(scanning(np.full(720, np.nan)), state)[0].any()


def test_one_observation_gets_the_action_that_it_gets_in_a_batch():
    envs = gym.make_vec(CORRIDOR, 9, observe=["lidar"])
    policy, (observations, _) = taugym.load_policy("dwa", envs), envs.reset(seed=0)
    alone = [policy.predict({k: v[i] for k, v in observations.items()})[0] for i in range(9)]
    np.testing.assert_array_equal(policy.predict(observations)[0], alone)


def test_the_others_in_a_comparison_do_not_get_its_lidar(tmp_path):
    keys = set()

    def spy(observation):
        keys.update(observation)
        return [0.0]

    results = taugym.compare(CORRIDOR, [spy, "dwa@padding=0.02", Dwa()], 2, out=tmp_path / "a")
    assert keys == {"ttt", "confidence", "velocity", "dt"}
    assert [trial.success.value for trial in results.trials] == [0, 1, 1]


def test_a_factory_that_brings_a_lidar_needs_no_options():
    def make():
        return gym.make(CORRIDOR, observe=["lidar"], lidar_fov=3, layout="L")

    assert_succeeds(make, "dwa", at_least=1, episodes=1)


def test_it_says_what_it_lacks():
    env = gym.make(CORRIDOR)
    with pytest.raises(UsageError, match=r"(?s)needs 'lidar'.*`observe`"):
        taugym.load_policy("dwa", env)
    with pytest.raises(UsageError, match=r'observe=\["lidar"\]'):
        Dwa().predict(env.reset(seed=0)[0])
    with pytest.raises(UsageError, match="sim_time of dwa must be above 0"):
        taugym.load_policy("dwa@sim_time=0")
    with pytest.raises(UsageError, match="NaN"):
        Dwa().predict(scanning(np.ones(720), (np.nan, 0)))
