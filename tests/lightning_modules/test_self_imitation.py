import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from tests.agents import trained
from wayfox.lightning_modules.rl.self_imitation import RewardedRoutes
from wayfox.networks import ActorCritic, Encoder
from wayfox.networks.observations import ObservationLayout
from wayfox.reachability.transitions import Steps


def kept(space, states, rewards, ends=(), cut=None):
    """Each step that is imitated, as its state, its number and its weight. There is one env."""
    layout, count = ObservationLayout(space), len(states)
    routes, before = RewardedRoutes(layout, 1), layout.pack_each(states)[:, None]
    ended, numbers = np.isin(np.arange(count), ends)[:, None], torch.arange(count)[:, None]
    for part in (slice(cut or 0), slice(cut or 0, count)):
        flags, paid = [ended[part]] * 3, np.float64(rewards)[part, None]
        steps = Steps(before[part], before[part], paid, *flags, [])
        routes.add(steps, -numbers[part].float(), numbers[part], no_reward=-1)
    if not len(routes):
        return []
    shown = routes.sample(40_000, np.random.default_rng(0), torch.device("cpu"))
    assert torch.equal(shown.hidden, -shown.actions.float())
    columns = (shown.actions[:, 0], shown.states[-1].flatten(), shown.weights)
    return sorted(set(zip(*(each.tolist() for each in columns), strict=True)))


@pytest.mark.parametrize("cut", [None, 2, 4])
def test_a_route_leaves_each_state_by_its_last_action(cut):
    found = kept(spaces.Discrete(9), [0, 1, 0, 2, 2, 3], [-1] * 5 + [0], cut=cut)
    assert found == [(1, 1, 1), (2, 0, 1), (4, 2, 1), (5, 3, 1)]


def test_a_route_begins_after_an_end_or_a_reward_and_weighs_as_its_own_reward():
    rewards = [-1, -1, -1, 0, 0, -2, 3, -1]
    found = kept(spaces.Discrete(9), range(8), rewards, ends=[1])
    assert found == [(2, 2, 0.25), (3, 3, 0.25), (5, 5, 1), (6, 6, 1)]


def test_a_long_route_loses_its_beginning():
    found = kept(spaces.Discrete(300), range(300), [-1] * 299 + [0])
    assert [step for step, _, _ in found] == list(range(44, 300))


@pytest.mark.parametrize(
    ("places", "steps"), [([0, 0, 2, 4, 4, 4], [1, 2]), ([0, 0, 1, 1, 1, 1], []), ([0] * 6, [])]
)
def test_a_missed_goal_is_replaced_by_what_was_achieved_if_that_is_far_enough(places, steps):
    line = spaces.Box(0, 9, (1,))
    space = spaces.Dict({"achieved_goal": line, "desired_goal": line})
    states = [{"achieved_goal": [each], "desired_goal": [8]} for each in places]
    found = kept(space, states, [-1] * 6, ends=[5])
    assert found == [(step, 4, 1) for step in steps]


def test_a_boxs_barrier_is_least_for_the_normal_that_is_nearest_to_all_actions():
    space = spaces.Box(-1, 1, (2,))
    model = ActorCritic(Encoder(space), space, space)
    model.log_std.data.fill_(np.log(3**-0.5))
    model.assess(torch.zeros(4, 2), torch.zeros(4, 2)).barrier.backward()
    assert model.log_std.grad.tolist() == pytest.approx([0, 0], abs=1e-6)
    model.log_std.data.fill_(-3)
    assert model.assess(torch.zeros(4, 2), torch.zeros(4, 2)).barrier > 50


@pytest.mark.parametrize(("rollouts", "spread"), [(1, 0.2), (2, 0.2), (4, 0.6)])
def test_a_given_spread_is_reached_evenly_and_is_not_learned(rollouts, spread):
    run = trained(
        "experiment=sprl env.id=Pendulum-v1 ppo.envs=2 ppo.rollout=8 sprl.beta=0 data.test_levels=1"
        f" trainer.max_steps=2 ppo.spread=0.2 ppo.spread_rollouts={rollouts}"
    )
    assert run.model.log_std.exp().item() == pytest.approx(spread)


class PaysOnce(gym.Env):
    """The action that is the cell's number advances. Only the first arrival of all is paid."""

    observation_space = action_space = spaces.Discrete(3)
    is_paid = False

    def reset(self, *, seed=None, options=None):
        self.cell = self.time = 0
        return 0, {}

    def step(self, action):
        self.cell, self.time = self.cell + (action == self.cell), self.time + 1
        pays = self.cell == 3 and not PaysOnce.is_paid
        PaysOnce.is_paid |= pays
        return min(self.cell, 2), float(pays), bool(self.cell == 3), self.time == 6, {}


gym.register("tests/PaysOnce-v0", PaysOnce)


@pytest.mark.parametrize("keys", ["", "ppo.recurrent=true", "sprl.imitation=0"])
def test_one_reward_is_enough_to_learn_its_route(keys):
    PaysOnce.is_paid = False
    run = trained(
        "experiment=sprl env.id=tests/PaysOnce-v0 ppo.envs=8 ppo.rollout=16 data.test_levels=32"
        f" sprl.beta=0 sprl.memory=0 sprl.step_penalty=0 trainer.max_steps=8 {keys}"
    )
    steps = np.mean([each.steps for each in run.played("test")])
    assert (steps < 4.5) == ("imitation" not in keys), steps
