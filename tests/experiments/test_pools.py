"""envpool's games behave as Gymnasium's. These need the extra `envpool`."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from wayfox.conf import ConfigError, load_config
from wayfox.envs.episode import Start
from wayfox.envs.pools import Pool
from wayfox.experiments import load_policy, train
from wayfox.experiments.tasks.environment import Environment
from wayfox.lightning_modules import PpoModule
from wayfox.networks import ActorCritic, Encoder
from wayfox.rollouts import EnvMaker, Player
from wayfox.rollouts.collecting import Collector

pytestmark = pytest.mark.extras

EMPTY = "MiniGrid-Empty-5x5-v0"


def collect(name, steps, count=4):
    env = EnvMaker(name)()
    model = ActorCritic(Encoder(env.observation_space), env.observation_space, env.action_space)
    model.actor[-1].weight.data.zero_()
    return Collector(model, EnvMaker(name), count, np.random.default_rng(0)).collect(steps)[0]


def test_resets_time_limits_and_final_observations_are_minigrids():
    """This task has no randomness, so the same actions must give the same steps."""
    ours, theirs = collect(f"envpool:{EMPTY}", 300), collect(EMPTY, 300)
    assert {each.outcome for each in ours.episodes} == {"success", "timeout"}
    for name in ("before", "after", "ended", "terminal", "idle"):
        assert (getattr(ours, name) == getattr(theirs, name)).all(), name
    np.testing.assert_allclose(ours.rewards, theirs.rewards, atol=1e-6)


def test_a_seed_picks_the_episode():
    env = EnvMaker("envpool:CartPole-v1")()
    first = [tuple(env.reset(seed=seed)[0]) for seed in (5, 5, 6, 2**31 + 5)]
    assert first[0] == first[1]
    assert len(set(first)) == 3
    assert len(np.unique(collect("envpool:CartPole-v1", 1).before)) == 4


def test_every_level_of_multi_room_has_a_way_to_its_goal():
    pool, waiting = Pool("MiniGrid-MultiRoom-N6-v0", 40), np.full(40, 6)
    seen = pool.reset(seed=range(40))[0]
    for _ in range(2):
        for state in pool.games.debug_states():
            kinds = np.reshape(state.grid, (25, 25, 3))[..., 0]
            regions = ndimage.label(kinds != 2)[0]
            assert regions[kinds == 8] == regions[tuple(state.agent_pos)]
        np.testing.assert_equal(pool.step(waiting)[0]["image"], seen["image"])
        seen = [pool.step(waiting) for _ in range(119)][-1][0]


def test_ppo_learns_the_same_through_both():
    """envpool's rewards are float32, so the two runs drift apart after a few rollouts."""
    keys = "experiment=sprl method=ppo ppo.envs=16 trainer.max_steps=2 trainer.accelerator=cpu"
    keys += " data.val_levels=2 data.test_levels=16"
    # With the defaults, two rollouts already learn too much for the last comparison.
    keys += " ppo.standardise=false ppo.entropy=0.03 optimizer.lr=0.008"
    ours, theirs = (
        train(load_config([*keys.split(), f"env.id={name}"]))
        for name in (f"envpool:{EMPTY}", EMPTY)
    )
    weights = [load_policy(each.folder).module.state_dict() for each in (ours, theirs)]
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0)
    assert ours.results["test"] == pytest.approx(theirs.results["test"])

    ours = train(load_config([f"resume={ours.folder}", "trainer.max_steps=14"]))
    assert ours.results["test"]["reward"] > 0.7 > 2 * theirs.results["test"]["reward"]
    assert "data:image/gif" in (ours.folder / "report.html").read_text()

    # The id names no code of the user's, so nothing has to be trusted or passed.
    env = PpoModule.load_from_checkpoint(ours.folder / "checkpoints/last.ckpt").make_env()
    assert load_policy(ours.folder)(env.reset(seed=0)[0]) in env.action_space


def test_an_unknown_name_is_refused():
    with pytest.raises(ConfigError, match="envpool has no Nothing-v0"):
        train(load_config(["experiment=ppo", "env.id=envpool:Nothing-v0"]))


def test_a_tile_size_is_refused_with_the_id_that_takes_it():
    with pytest.raises(ConfigError, match=f"use env.id={EMPTY}"):
        train(load_config(["experiment=sprl_pixels", f"env.id=envpool:{EMPTY}"]))


def test_a_lost_life_does_not_restart_the_game():
    make, lives = EnvMaker("envpool:Breakout-v5", episodic_life=True), ([], [])
    pool, single, fire = make.vector(2, False), make(), 1
    pool.reset(seed=[0, 1])
    single.reset(seed=0)
    for _ in range(150):
        *_, terminated, _, infos = pool.step(np.array([fire, 0]))
        lives[0].extend(infos["final_info"]["lives"][:1] if terminated[0] else [])
        *_, terminated, _, info = single.step(fire)
        if terminated:
            lives[1].append(info["lives"])
            single.reset()
    assert lives[0][:6] == lives[1][:6] == [4, 3, 2, 1, 0, 4]


@pytest.mark.parametrize(
    ("name", "actions", "outcome"),
    [
        (EMPTY, [2, 2, 1, 2, 2], "success"),
        (EMPTY, [2, 2, 1, 2, 1], "timeout"),
        ("CartPole-v1", [0, 1, 0, 1, 0], "timeout"),
    ],
)
def test_the_last_allowed_step_can_win(name, actions, outcome):
    make = EnvMaker(f"envpool:{name}", max_episode_steps=5)
    script, pool = iter(actions), make.vector(1, False)
    assert Player(make).play(lambda _: [next(script)], [Start(0)])[0].outcome == outcome
    pool.reset(seed=[0])
    for _ in range(2):
        flags = [pool.step(np.array([each]))[2:4] for each in actions][-1]
        assert np.concatenate(flags).tolist() == [outcome == "success", True]


def test_mountain_car_is_won_at_its_goal():
    make = Environment(load_config(["experiment=ppo", "env.id=envpool:MountainCar-v0"])).make_env
    (swung,) = Player(make).play(lambda seen: [2 * int(seen[0][1] >= 0)], [Start(0)])
    assert swung.outcome == "success"
