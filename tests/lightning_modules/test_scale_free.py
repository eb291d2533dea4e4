import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from tests.agents import trained
from wayfox.conf import ConfigError, load_config
from wayfox.experiments import train
from wayfox.experiments.runs.metrics_log import read_rows
from wayfox.experiments.sweeps.figures import validation_curve
from wayfox.lightning_modules import ScaleFree, Shaping, SprlModule
from wayfox.lightning_modules.rl.policy_gradient import advantages, clipped_loss, cost_advantages
from wayfox.networks import ActorCritic, Encoder
from wayfox.networks.observations import ObservationLayout
from wayfox.reachability import OnlineRNet, StreamingCost
from wayfox.reachability.transitions import Ended, Steps
from wayfox.reachability.weighting import escape_charge
from wayfox.rollouts.tally import Tally


class Corridor(gym.Env):
    """Action 0 stays, 1 advances to a goal 6 cells away, and 2 dies or, if `safe`, stays."""

    observation_space, action_space = spaces.Discrete(7), spaces.Discrete(3)

    def __init__(self, prize=1.0, safe=True, length=6):
        self.prize, self.safe, self.length = prize, safe, length

    def reset(self, *, seed=None, options=None):
        self.cell = self.time = 0
        return 0, {}

    def step(self, action):
        self.cell, self.time = self.cell + (action == 1), self.time + 1
        won, dead = self.cell == self.length, action == 2 and not self.safe
        info = {"wayfox_metrics": {"cell": self.cell}}
        return min(self.cell, 6), self.prize * won, bool(won or dead), self.time == 12, info

    def distance(self, first, second, limit):
        return abs(second - first)


gym.register("tests/Corridor-v0", Corridor)


SMALL = (
    "experiment=sprl env.id=tests/Corridor-v0 trainer.accelerator=cpu env.render=false ppo.envs=8"
    " ppo.rollout=16 ppo.epochs=2 ppo.minibatches=2 rnet.batches=1 data.test_levels=16"
    " data.val_levels=8 trainer.max_steps="
)


@pytest.fixture
def fit(tmp_path):
    def call(keys, steps=8):
        out = tmp_path / str(len(list(tmp_path.iterdir())))
        return train(load_config(f"{SMALL}{steps} {keys} out={out}".split()))

    return call


def learn(keys, steps=8):
    return trained(f"{SMALL}{steps} {keys}")


def last(run):
    return torch.load(run.folder / "checkpoints/last.ckpt", weights_only=True)


def test_the_cost_reaches_back_but_not_into_another_episode():
    costs, ended = np.array([[0.0, 0, 0, 4]]).T, np.array([[1, 0, 0, 0]], bool).T
    ahead = np.array([-1, -1 + 0.5 * 0.5, -1 + 0.5 * 3, 3])
    assert cost_advantages(costs, ended).ravel() == pytest.approx(ahead - ahead.mean())
    assert not cost_advantages(np.ones((4, 1)), ended).any()


def charged(shaping, rewards, outcomes, *arguments):
    """The rewards for one step in each environment, all of which end their episodes."""
    space, ended = spaces.Discrete(1), np.ones((1, len(rewards)), bool)
    states = ObservationLayout(space).pack_each([0] * len(rewards))[None]
    episodes = [Ended(0, env, 0, 1, each, each == "crash") for env, each in enumerate(outcomes)]
    shaping.attach(space)
    steps = Steps(states, states, np.float64([rewards]), ended, ended, ~ended, episodes)
    return shaping(steps, *arguments)[0][0].tolist()


def test_only_a_crash_pays_for_the_rest_and_all_charges_follow_the_largest_reward():
    outcomes = ["success", "crash", "timeout"]
    found = charged(ScaleFree(step_penalty=0.04, memory=0), [8, -16, 0], outcomes, 0, 0.9)
    assert found == pytest.approx([8 - 0.64, -16 - 0.64 - 0.9 * 2 * 0.64, -0.64])


@pytest.mark.parametrize(
    ("form", "success", "paid"), [(ScaleFree, 0, 0), (ScaleFree, 0.75, -1.5), (Shaping, 0.75, 0)]
)
def test_sprl_charges_more_for_a_crash_as_success_rises(form, success, paid):
    crash, timeout = charged(form(), [0, 0], ["crash", "timeout"], success, 0)
    assert (crash - timeout, timeout) == pytest.approx((paid, -form.step_penalty))


@pytest.mark.parametrize(("lowest", "end"), [(5, -0.2), (0, -0.2), (-0.5, -0.7), (-0.9, -1)])
def test_a_lost_end_is_worth_a_little_less_than_the_worst_state(lowest, end):
    assert escape_charge(0.1, 0.9, lowest) == pytest.approx(-0.9 * end)
    assert escape_charge(0, 0.9, lowest) == 0
    assert escape_charge(1, 1.0, -np.inf) == pytest.approx(1000)


def assessed(run, states, actions):
    model = run.model
    return model.assess(model.encoder([torch.tensor(states)]), torch.tensor(actions))


def test_a_penalty_that_the_critic_has_yet_to_learn_favours_no_step():
    values, ended = np.zeros((4, 1)), np.array([[0, 1, 0, 0]], bool).T
    steps = (values - 1, values, values, ended, np.zeros_like(ended), 1.0, 0.5)
    assert advantages(*steps).ravel().tolist() == [-1.5, -1, -1.5, -1]
    assert not advantages(*steps, centred=True).any()


def test_the_critic_still_learns_the_step_penalty():
    run = learn("env.kwargs.length=99 ppo.gamma=0.5 sprl.step_penalty=0.5 sprl.beta=0")
    values = assessed(run, [0, 1, 2], [0, 0, 0]).values
    assert values.tolist() == pytest.approx([-1] * 3, abs=0.2)


def test_the_penalty_is_not_standardised():
    log_ratio = torch.zeros(2, requires_grad=True)
    clipped_loss(log_ratio, torch.zeros(2), 0.2, torch.tensor([0.1, -0.1])).backward()
    assert log_ratio.grad.tolist() == pytest.approx([0.05, -0.05])


def test_the_rewards_size_changes_nothing(tmp_path):
    small, large = (learn(f"env.kwargs.prize={prize}") for prize in (2**-10, 1024.0))
    torch.testing.assert_close(small.state_dict(), large.state_dict())
    assert small.results["test"]["success"] > 0.8
    large.trainer.save_checkpoint(tmp_path / "last.ckpt")
    module = SprlModule.load_from_checkpoint(tmp_path / "last.ckpt")
    assert module.shaping.memory == 256
    assert module.shaping.largest_reward == 1024
    assert module.shaping.cost.stretch == 32
    assert module.rnet.rounds == 8


def test_it_does_not_learn_to_die_to_escape_its_charges():
    assert learn("env.kwargs.safe=false env.kwargs.length=99", 20).results["test"]["timeout"] > 0.5


def test_the_cost_discourages_useless_actions_and_the_barrier_keeps_them_possible():
    def chance_of_staying(barrier):
        keys = "sprl.exact=true rnet.k=1 sprl.tolerance=0 sprl.step_penalty=0 ppo.entropy=0"
        run = learn(f"{keys} env.kwargs.prize=0.0 sprl.barrier={barrier} optimizer.lr=0.02", 12)
        return assessed(run, [2], [0]).log_probabilities.exp().item()

    assert 10 * chance_of_staying(0) < chance_of_staying(0.1) < 0.2


def test_the_memory_alone_leads_the_agent_to_new_states():
    keys = "env.kwargs.prize=0.0 env.kwargs.length=99 sprl.beta=0 sprl.step_penalty=0"
    without, remembering = (learn(f"{keys} sprl.memory={steps}", 20) for steps in (0, 16))
    assert without.results["test"]["cell"] < 5 < 6 < remembering.results["test"]["cell"]


def test_either_form_starts_from_the_others_weights_and_reads_its_inputs_as_they_did(fit):
    for first, second in (("", "sprl.lam=0.04"), ("sprl.lam=0.04", "")):
        begun = fit(first, steps=1)
        names = [
            last(run)["state_dict"].keys()
            for run in (begun, fit(f"{second} init={begun.folder}", 1))
        ]
        assert names[0] == names[1]
        assert any("scalings" in name for name in names[0]) == (not first)


def test_the_curve_and_its_mean_come_from_the_validations(fit):
    run = fit("trainer.val_check_interval=3 trainer.log_every_n_steps=5", steps=7)
    rows = read_rows(run.folder)
    curve = validation_curve(rows, run.results["env_steps"], "success")
    assert list(curve) == [3 * 128, 6 * 128, 7 * 128]
    mean = np.average(list(curve.values()), weights=[3, 3, 1])
    assert run.results["mean_val_success"] == pytest.approx(mean)
    assert 0 < run.results["test"]["cell"] <= 6

    longer = train(load_config([f"resume={run.folder}", "trainer.max_steps=8"]))
    assert longer.results["mean_val_success"] * 8 == pytest.approx(
        7 * mean + validation_curve(read_rows(run.folder), 8 * 128, "success")[8 * 128]
    )


def test_a_released_tally_has_no_mean_from_its_later_validations_alone():
    tally = Tally(env_steps=9, steps_to_90=None, area=0.0, recent=[])
    tally.add_validation(1.0)
    assert tally.mean_val_success is None


@pytest.mark.parametrize(
    ("preset", "key", "lam"),
    [
        ("sprl", "sprl.lam=0", 0),
        ("sprl_doom", "sprl.lam=0.02", 0.02),
        ("sprl", "sprl.lam=null", None),
        ("sprl", "sprl.bonus=0", None),
    ],
)
def test_a_key_of_the_published_form_asks_for_it(preset, key, lam):
    sprl = load_config([f"experiment={preset}", key]).sprl
    assert (sprl.lam, sprl.tolerance) == (lam, int(lam is None or preset != "sprl"))


def test_the_two_forms_do_not_mix(fit):
    with pytest.raises(ConfigError, match="need the published form"):
        fit("sprl.lam=null sprl.budget=0.1")
    with pytest.warns(UserWarning, match="no effect on this run: sprl.beta$"):
        fit("sprl.lam=0.1 sprl.beta=0.2", steps=1)
    env = Corridor()
    model = ActorCritic(Encoder(env.observation_space), env.observation_space, env.action_space)
    with pytest.raises(ValueError, match="not both"):
        SprlModule(
            model, Corridor, shaping=Shaping(StreamingCost(OnlineRNet())), scale_free=ScaleFree()
        )
    for name in ("beta", "barrier", "imitation", "fade", "step_penalty"):
        with pytest.raises(ValueError, match=name):
            ScaleFree(**{name: -1})
