import gymnasium as gym
import numpy as np
import pytest

from wayfox.rollouts import EnvMaker


def views(env):
    seen = [env.reset(seed=3)[0]] + [env.step(action)[0] for action in [0, 6, 6, 1, 2] * 8]
    return np.array([each["image"] if isinstance(each, dict) else each for each in seen])


def test_the_sensor_adds_noise_to_minigrids_view_and_a_seed_repeats_it():
    env = gym.make("wayfox/NoisyDoorKey-8x8-v0")
    noise = views(env) - views(gym.make("MiniGrid-DoorKey-8x8-v0"))
    assert (noise.mean(), noise.std(axis=0).mean()) == pytest.approx((0, 0.1), abs=0.01)
    np.testing.assert_array_equal(views(env), views(env))


def test_the_screen_lies_beside_the_view_and_never_repeats():
    seen = views(gym.make("wayfox/NoisyKeyCorridorS3R2-v0"))
    np.testing.assert_array_equal(seen[:, :7], views(gym.make("MiniGrid-KeyCorridorS3R2-v0")))
    assert len(np.unique(seen[:, 7], axis=0)) == len(seen)
    assert seen[:, 7].max(axis=(0, 1)).tolist() == [10, 5, 2]


@pytest.mark.parametrize("noise", [{"sensor": -1}, {"sensor": np.nan}, {"screen": 0.5}])
def test_impossible_noise_is_refused(noise):
    with pytest.raises(ValueError, match="sensor must be"):
        gym.make("wayfox/NoisyDoorKey-8x8-v0", **noise)


@pytest.mark.extras
def test_envpool_gives_the_same_noise_in_final_observations_too():
    envs = EnvMaker("wayfox/NoisyDoorKey-8x8-v0").vector(2, False)
    first = envs.reset(seed=[0, 1])[0]
    seen, *_, infos = [envs.step(np.array([6, 6])) for _ in range(640)][-1]
    assert (infos["final_obs"] - first).std() == pytest.approx(0.1 * 2**0.5, rel=0.15)
    assert (seen - seen.round()).std() == pytest.approx(0.1, rel=0.15)
