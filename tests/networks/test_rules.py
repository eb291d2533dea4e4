"""The learner against games whose rules are known, and the search against the real game."""

from collections import deque
from copy import copy
from dataclasses import replace
from functools import cache, partial

import gymnasium as gym
import numpy as np
import pytest
from minigrid.core.grid import Grid
from minigrid.core.world_object import Ball, Goal, Key, Wall
from pytorch_lightning import Trainer

from tests.tile_games import AGENT, FLOOR, WALL, Confetti, Haunted, Road, Sinking, Tiles, Unpaid
from wayfox.envs.errors import EnvError
from wayfox.lightning_modules import RulesModule
from wayfox.networks.rules.looks import plane_values
from wayfox.networks.rules.planner import Planner
from wayfox.networks.rules.policy import RulesActor, RulesPolicy, board_in
from wayfox.networks.rules.states import boards_of
from wayfox.rollouts.agents import Acting
from wayfox.rollouts.episodes import Start

pytestmark = pytest.mark.filterwarnings("ignore:.*(no optimizer|returned `None`|val_dataloader)")

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def fitted(module):
    Trainer(accelerator="cpu", max_epochs=-1, enable_checkpointing=False, **QUIET).fit(module)
    return module


@cache
def trained(name, steps):
    return fitted(RulesModule(partial(Tiles, name) if name.islower() else name, steps, 100_000))


def returns(module, count=10):
    return [each.rewards.sum() for each in module.play([Start(n) for n in range(count)])]


@pytest.fixture(scope="module")
def boxoban():
    return trained("wayfox/Boxoban-v0", 1500)


def fewest_steps(game):
    """Breadth-first search in the real game."""
    queue, seen = deque([(game, 0)]), set()
    while queue:
        state, steps = queue.popleft()
        for action in range(4):
            after = copy(state)
            after.boxes, after._steps_left, after._picture = set(state.boxes), 9, lambda: None
            if after.step(action)[2]:
                return steps + 1
            if (key := (after.player, frozenset(after.boxes))) not in seen:
                seen.add(key)
                queue.append((after, steps + 1))
    return None


def test_the_rules_predict_every_step_of_other_levels(boxoban, tmp_path):
    (file := tmp_path / "levels.txt").write_text(
        "#########\n#       #\n#   $   #\n# .*@$. #\n#   $   #\n#   .   #\n#########\n"
    )
    game, rng, policy = (
        gym.make("wayfox/Boxoban-v0", levels=file),
        np.random.default_rng(0),
        boxoban.model,
    )
    paid = set()
    for _ in range(20):
        planner = Planner(policy.learned, (7, 9), 1)
        planner.see(policy.looks.read(game.reset()[0], policy.cell))
        for action in rng.integers(4, size=25).tolist():
            expected, (gain, end, _) = planner.predicted(planner.following(), action)
            picture, reward, terminated, *_ = game.step(planner.take(action))
            planner.see(policy.looks.read(picture, policy.cell))
            assert planner.key(expected) == planner.key(planner.following())
            assert (gain - 0.1, end) == pytest.approx((reward, float(terminated)))
            paid.add(round(reward, 1))
    assert paid == {-1.1, -0.1, 0.9}


@pytest.mark.parametrize("level", [0, 1, 2, 3, 6])
def test_a_full_search_finds_a_way_as_short_as_breadth_first_search(boxoban, level, monkeypatch):
    monkeypatch.setattr("wayfox.networks.rules.planner._FIRST_WIDTH", 1000)
    game = gym.make("wayfox/Boxoban-v0").unwrapped
    plan = RulesActor(boxoban.model).plan(game.reset(seed=level)[0])
    assert len(plan.actions) == fewest_steps(game)
    for action, cell, predicted in zip(*plan, strict=True):
        picture, _, terminated, *_ = game.step(action)
        assert tuple(cell) == game.player
        np.testing.assert_array_equal(predicted, picture)
    assert terminated


@pytest.mark.parametrize("budget", [1, 50, 3000])
def test_a_search_keeps_to_its_budget(boxoban, budget):
    policy, game = boxoban.model, gym.make("wayfox/Boxoban-v0")
    looks = policy.looks.read(game.reset(seed=7)[0], policy.cell)
    planner = Planner(policy.learned, looks.shape, budget)
    planner.see(looks)
    assert planner.choose() in range(4)
    assert budget / 4 <= planner.predictions / 4 <= budget


def test_it_keeps_the_symmetries_that_a_game_has_and_no_others(boxoban):
    found = {each.name: each.actions for each in boxoban.model.learned.symmetries}
    assert found == {"flip rows": (1, 0, 2, 3), "flip columns": (0, 1, 3, 2)}
    assert [each.name for each in trained("slope", 1000).model.learned.symmetries] == [
        "flip columns"
    ]


def test_a_lever_opens_a_far_door():
    assert returns(trained("lever", 600)) == [1] * 10


def test_it_fetches_the_parcel_that_pays_more_than_the_nearer_coin():
    assert returns(trained("parcel", 800)) == [10] * 10


def test_it_learns_the_chance_of_a_slip_and_walks_around_the_ice():
    module = trained("ice", 2000)
    slips = [each for each in module.model.learned.rules if str(each.effect).endswith("[1, 0]")]
    (slip,) = [each for each in slips if each.held < each.applied]
    assert slip.held / slip.applied == pytest.approx(1 / 3, abs=0.1)
    assert f"(held {slip.held} of {slip.applied} times)" in str(slip)
    assert returns(module, 30) == [1] * 30


def test_it_knows_the_ice_that_it_hides_and_the_risk_of_sinking_from_there():
    module = fitted(RulesModule(partial(Sinking, "pond"), 2000, 100_000))
    ends = [each for each in module.model.learned.rules if each.effect.kind == "end"]
    (slip,) = [each for each in ends if each.held < each.applied]
    assert [each.feature.source for each in slip.conditions] == ["board"]
    assert slip.held / slip.applied == pytest.approx(1 / 3, abs=0.1)
    assert returns(module, 30) == [1] * 30


def test_an_agent_that_is_out_of_sight_is_where_it_has_never_been_seen():
    model = trained("lever", 600).model.learned
    agent, floor, hole = (model.tiles[:, 0, 0, each].argmax() for each in (AGENT, FLOOR, WALL))
    looks = np.full((2, 5, 5), floor)
    looks[0, 2, 2], looks[:, 3, 2] = agent, hole
    slippery = replace(model, habits=np.ones_like(model.habits))
    step = slippery.observed(looks, np.array([-1, 0]))[1]
    at = model.layout((5, 5))
    assert boards_of(at, step[at.size :])[-1][3, 2]


def test_it_foresees_crashes_and_the_cars_that_enter_at_random():
    module = fitted(RulesModule(partial(Road, True), 1200))
    assert returns(module, 30) == [1] * 30
    policy = module.model

    def chance_of_an_end(column, car=None):
        """For a step up into the first lane."""
        with module.player.make_env() as env:
            env.reset(seed=0)
            game = env.unwrapped
            game.ENTERS, game.cars[:], game.cell = 0, 0, (4, column)
            game.cars[3, car or 0] = car is not None
            looks = policy.looks.read(board_in(env.step(4)[0]), policy.cell)
        planner = Planner(policy.learned, looks.shape, 1)
        planner.see(looks)
        return planner.predicted(planner.following(), 0)[1][1]

    assert chance_of_an_end(4) < 0.02
    assert chance_of_an_end(4, car=2) > 0.95
    assert chance_of_an_end(0) == pytest.approx(Road.ENTERS, abs=0.1)


def test_it_learns_what_sends_it_back_to_the_start_and_avoids_it():
    module = fitted(RulesModule(partial(Road, False), 1200))
    assert any("sent back" in str(each) for each in module.model.learned.rules)
    assert np.mean(returns(module)) > 8  # A crossing takes 4 of the 40 steps, if no car comes.


def test_it_does_not_wait_for_enemies_that_drift_at_random_to_vanish():
    module = fitted(RulesModule(Haunted, 1500, 100_000))
    played = module.play([Start(n) for n in range(10)])
    assert [each.outcome for each in played] == ["success"] * 10
    with module.player.make_env() as env:
        picture = env.reset(seed=0)[0]
    last = RulesActor(module.model).plan(picture).pictures[-2]
    assert last.sum(axis=(0, 1)).tolist() == board_in(picture).sum(axis=(0, 1)).tolist()


def test_it_seeks_a_win_that_pays_nothing():
    module = fitted(RulesModule(partial(Unpaid, "hall"), 600, 100_000))
    assert {each.outcome for each in module.play([Start(n) for n in range(10)])} == {"success"}


def test_no_rule_lets_the_agent_leave_a_board_that_does_not_wrap_around():
    model = fitted(RulesModule(partial(Road, True), 200)).model.learned
    planner = Planner(model, (5, 7), 1)
    for action, corner in ((0, (0, 0)), (1, (4, 6)), (2, (0, 0)), (3, (4, 6))):
        looks = np.full((5, 7), np.argmax(model.legend.values[:, 0] == 0))
        looks[corner] = np.argmax(model.legend.poses)
        planner.see(looks)
        after = planner.predicted(planner.following(), action)[0]
        assert boards_of(planner.machine.at, after)[-1][corner]


def test_keys_and_headings_carry_over_to_a_larger_board():
    # On 5x5 cells it can only ever go right once the door is open, so that would fit as a rule.
    module = trained("MiniGrid-DoorKey-6x6-v0", 1500)
    larger = gym.make(
        "MiniGrid-DoorKey-8x8-v0", render_mode="rgb_array", highlight=False, tile_size=8
    )
    for seed in range(5):
        actor, terminated = Acting(RulesActor(module.model)), larger.reset(seed=seed) is None
        for _ in range(40):
            terminated = terminated or larger.step(actor({0: larger.render()})[0])[2]
        assert terminated


def test_one_shape_in_several_colours_has_one_value():
    key, ball = np.eye(4, dtype=np.uint8)[..., None], np.tri(4, dtype=np.uint8)[..., None]
    red, blue = np.uint8([200, 0, 0]), np.uint8([0, 0, 90])
    values = plane_values(np.stack([0 * key * red, key * red, key * blue, ball * blue, ball * red]))
    assert values.tolist() == [[0, 0], [1, 1], [1, 2], [2, 2], [2, 1]]


def test_a_grey_key_is_a_key_and_a_wall_is_no_goal():
    things = [None, Wall(), Goal(), Key("red"), Key("blue"), Key("grey"), Ball("red"), Ball("grey")]
    tiles = np.array([Grid.render_tile(each, tile_size=8) for each in things], np.uint8)
    assert plane_values(tiles)[:, 0].tolist() == [0, 1, 2, 3, 3, 3, 4, 4]


def test_too_many_looks_are_refused_in_the_first_round():
    module = RulesModule(Confetti, cell=(1, 1))
    with pytest.raises(EnvError, match=r"more than 1,024 different tiles.*nap_play"):
        fitted(module)
    assert not module.history


def test_a_newer_format_and_another_game_are_refused(boxoban):
    state = boxoban.model.get_extra_state()
    with pytest.raises(RuntimeError, match="format 2, which is newer"):
        RulesPolicy((8, 8), 4).set_extra_state(state | {"format": 2})
    with pytest.raises(RuntimeError, match="are for 4 actions"):
        RulesPolicy((8, 8), 5).set_extra_state(state)
