"""The parts of learning from play, each against an answer that is known."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from wayfox.datamodules.play.replay import Replay
from wayfox.envs.episode import Episode
from wayfox.lightning_modules.play.batches import move_batches
from wayfox.lightning_modules.play.exploring import exploration_of
from wayfox.lightning_modules.play.finding import note_scenery
from wayfox.lightning_modules.play.losses import move_loss
from wayfox.lightning_modules.play.returns import returns_of
from wayfox.networks import PlayNetwork, PlayPolicy
from wayfox.networks.play.network import COST, DEATH, GAIN, JUMP, NOTHING, WIN, MoveModel, Outcomes
from wayfox.networks.play.policy import Exploration
from wayfox.rollouts import EnvMaker
from wayfox.rollouts.boards.seeing import Repeated, framed
from wayfox.solvers.expectation import LANDINGS, at_landings


def test_training_and_planning_read_the_model_of_moves_alike():
    torch.manual_seed(0)
    model, cells = MoveModel(6, actions=3, horizon=2).eval(), torch.randn(1, 3, 5, 6, 3)
    for weight in [*model.parameters(), model.mean_rewards]:
        torch.nn.init.normal_(weight, std=0.3)
    patch = torch.stack([cells[0, 1:, 3 + r, 1 + c].flatten() for r, c in LANDINGS])
    one = model(patch[None], torch.tensor([1]))
    for part, all_cells in zip(one, model.everywhere(cells), strict=True):
        assert torch.allclose(part[0], all_cells[0, 1, ..., 2, 0], atol=1e-6)
    for chances in (one.landings.sum(dim=2), one.events.sum(dim=1)):
        assert torch.allclose(chances, torch.tensor(1.0))


def test_a_gain_depends_only_on_the_cell_that_is_entered():
    torch.manual_seed(0)
    model, patches = MoveModel(6, actions=3, horizon=2).eval(), torch.randn(2, 9, 6)
    patches[1, 3] = patches[0, 5]
    gains = model(patches, torch.tensor([1, 1])).events[:, GAIN]
    assert gains[1, 3].item() == pytest.approx(gains[0, 5].item())
    assert gains[1, 5].item() != pytest.approx(gains[0, 5].item())


def test_an_event_that_is_drawn_more_often_keeps_its_true_chance_and_its_mean_reward():
    learned, boosts = torch.zeros(2, 6, requires_grad=True), torch.ones(6)
    boosts[DEATH], stay = 33, torch.zeros(4, dtype=torch.long)
    drawn, rewards = torch.tensor([GAIN, GAIN, GAIN, DEATH]), torch.tensor([0.01, 0.01, 1, -5])
    optimizer = torch.optim.Adam([learned], 0.2)
    for _ in range(300):
        logits, log_sizes = learned
        parts = (each[:, None].expand(4, 6, 9) for each in (logits.softmax(0), log_sizes.exp()))
        optimizer.zero_grad()
        expected = Outcomes(torch.eye(9)[0].expand(4, 1, 9), *parts)
        move_loss(expected, 0.0, boosts, stay.expand(2, 4).T, stay, drawn, rewards).backward()
        optimizer.step()
    logits, log_sizes = learned.detach()
    assert logits.softmax(dim=0)[DEATH].item() == pytest.approx(0.01, rel=0.06)
    assert log_sizes.exp()[[GAIN, DEATH]].tolist() == pytest.approx([0.34, 5], rel=0.01)


def test_an_event_that_seemed_impossible_is_still_learned():
    logits, zero = torch.tensor([-40.0, 0, 0, 0, 0, 0], requires_grad=True), torch.zeros(1).long()
    events = logits.softmax(dim=0)[None, :, None].expand(1, 6, 9)
    expected = Outcomes(torch.eye(9)[None, :1], events, torch.zeros(1, 6, 9))
    move_loss(
        expected, 0.0, torch.ones(6), zero.expand(1, 2), zero, zero + GAIN, torch.zeros(1)
    ).backward()
    assert logits.grad[GAIN].item() == pytest.approx(-1)


def test_the_loss_is_least_at_the_share_of_actions_that_stuck():
    """Action 1 is chosen after action 0, and one time in five it lands where that does."""
    events, actions = torch.eye(6)[NOTHING, :, None].expand(5, 6, 9), torch.tensor([[0, 1]] * 5)
    expected = Outcomes(torch.eye(9)[:2].expand(5, 2, 9), events, 0 * events)
    happened = (torch.tensor([0, 1, 1, 1, 1]), torch.full((5,), NOTHING), torch.zeros(5))
    shares = torch.linspace(0.05, 0.5, 10)
    losses = [move_loss(expected, each, torch.ones(6), actions, *happened) for each in shares]
    assert shares[torch.stack(losses).argmin()].item() == pytest.approx(0.2)


def test_an_agent_between_cells_is_moved_to_the_middle_of_its_cell():
    pictures = torch.zeros(1, 1, 3, 12, 16, dtype=torch.uint8)
    pictures[..., 5:9, 6:10] = 255
    tiles = PlayNetwork(5).tiles(pictures, torch.tensor([[0.25, -0.5]]))[0, 0].mean(dim=2)
    assert (tiles[1, 2], tiles.sum()) == (1, 1)


STAY, RIGHT, LEFT = range(3)


def steps_in_a_row(cells, start=0, value=0, passes=False):
    """The actions of a policy that is held on one cell. Each cell is (event, chance, reward).

    If the risk `passes`, it always seems to be over one step later.
    """
    moves = [0, LANDINGS.index((0, 1)), LANDINGS.index((0, -1))]
    width, policy = len(cells), PlayPolicy(PlayNetwork(3, horizon=2))
    policy.value.fill_(value)
    policy.network.moves.sticky.data.fill_(-20)
    policy.network.moves.mean_rewards[GAIN] = any(cell[0] == GAIN for cell in cells)
    events, rewards = torch.zeros(2, 6, 1, width)
    for column, (event, chance, reward) in enumerate(cells):
        events[event, 0, column], rewards[event, 0, column] = chance, reward
    landings = torch.eye(9)[moves, :, None, None].repeat(1, 1, 1, width)
    landings[LEFT, ..., 0], landings[RIGHT, ..., -1] = (landings[STAY, ..., 0],) * 2
    parts = (landings, at_landings(events), at_landings(rewards))
    outcomes = Outcomes(*(each.expand(1, 2, *each.shape) for each in parts))
    if passes:
        outcomes = outcomes._replace(events=outcomes.events.clone())
        outcomes.events[:, 1:, DEATH] = 0
    policy.network.moves.everywhere = lambda _: outcomes
    frames, visits = torch.zeros(1, 6, 4, 4 * width, dtype=torch.uint8), torch.zeros(1, 1, width)
    for _ in range(40):
        action, visits, *_ = policy(frames, visits, torch.tensor([[0, start]]))
        yield int(action)


FLOOR, COIN = (NOTHING, 1, 0), (WIN, 1, 1)


def test_it_waits_for_a_risk_to_pass_and_takes_a_lasting_one_unless_much_is_at_stake():
    cells = [FLOOR, (DEATH, 0.1, 0), COIN]
    assert next(steps_in_a_row(cells, passes=True)) == STAY
    assert next(steps_in_a_row(cells)) == RIGHT
    assert set(steps_in_a_row(cells, value=10)) == {STAY}


def test_waiting_does_not_make_a_far_win_worthless():
    cells = [FLOOR, (DEATH, 0.5, 0), *[FLOOR] * 12, COIN]
    assert set(steps_in_a_row(cells)) == {RIGHT}


@pytest.mark.parametrize(
    ("cells", "start", "action"),
    [
        ([FLOOR, (COST, 1, -0.5), COIN], 0, RIGHT),
        ([FLOOR, (COST, 1, -2), COIN], 0, STAY),
        ([(WIN, 1, 0.01), FLOOR, FLOOR, FLOOR, COIN], 1, RIGHT),
        ([(GAIN, 1, 0.5), FLOOR, COIN], 1, LEFT),  # It takes the gain first, and then the win.
        ([(GAIN, 1, 0.2), FLOOR, FLOOR, (GAIN, 1, 1)], 1, RIGHT),  # No gain is counted twice.
        ([(WIN, 1, 0.1), FLOOR, (JUMP, 1, 0), COIN], 1, LEFT),  # A jump leads nowhere.
    ],
)
def test_it_plans_for_the_largest_return(cells, start, action):
    assert next(steps_in_a_row(cells, start)) == action


def replay_of(*episodes):
    def rows(rewards, outcome, steps=2):
        steps = steps if rewards is None else len(rewards)
        pictures, actions = np.zeros((steps + 1, 3, 2, 2), "u1"), np.zeros(steps, int)
        return Replay.of(Episode(pictures, actions=actions, rewards=rewards, outcome=outcome))

    return Replay.joined(rows(*each) for each in episodes)


def returns(replay, no_reward=0):
    return returns_of(replay, torch.zeros_like(replay.success), 0.97, no_reward)


@pytest.mark.parametrize(
    ("episodes", "no_reward", "events"),
    [
        ([([-0.01, 0], "ended"), ([-0.01, 1], "ended")], 0, [COST, DEATH, COST, WIN]),
        ([([1, 1, 0, 1, 1], "timeout")], 0, [GAIN, GAIN, NOTHING, GAIN, GAIN]),
        ([([1, 1, 1], "ended")], 0, [GAIN, GAIN, DEATH]),
        ([([1, 0, 0], "success")], 0, [GAIN, NOTHING, WIN]),
        ([(None, None), ([-1, -1, 0], "ended")], -1, [*[NOTHING] * 4, WIN]),
    ],
)
def test_rewards_keep_their_meaning(episodes, no_reward, events):
    replay = replay_of(*episodes)
    assert returns(replay, no_reward).events[replay.steps].tolist() == events


def test_a_time_limit_is_no_end_even_if_it_counts_as_a_win():
    replay = replay_of(([0, 0], "timeout"))
    assert returns(replay._replace(success=replay.truncated)).events.eq(NOTHING).all()


def test_the_rewards_scale_changes_nothing():
    rewards = np.random.default_rng(0).normal(size=(9, 5))
    ends = ["success", "timeout", "ended"] * 3
    one, other = (returns(replay_of(*zip(by * rewards, ends, strict=True))) for by in (1, 3e-7))
    torch.testing.assert_close(one, other, rtol=0, atol=0)


def walk(columns, outcome="timeout", twin=None):
    """A red agent walks along one row of six cells. A blue jewel lies in the last."""
    pictures = np.zeros((len(columns), 3, 1, 6), "u1")
    pictures[:, 2, 0, 5] = pictures[range(len(columns)), 0, 0, columns] = 255
    pictures[:, 0, 0, twin or []] = 255
    cells, rewards = np.stack([np.zeros_like(columns), columns], 1), np.zeros(len(columns) - 1)
    actions = np.diff(columns) + 1
    replay = Replay.of(Episode(pictures, False, cells, None, actions, rewards, outcome))
    return replay._replace(found=replay.positions)


def test_each_edge_has_a_mark_of_its_own():
    marks = PlayNetwork(3).cells(torch.zeros(1, 1, 2, 3, 0), torch.tensor([[-1, -1]]))
    edges = marks[0, 0, 1:-1, 1:-1, 2:].bool().permute(2, 0, 1).flatten(1).int().tolist()
    assert edges == [[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [1, 0, 0] * 2, [0, 0, 1] * 2]


def test_an_idle_twin_is_not_taken_for_the_agent():
    network, replay = PlayNetwork(3, cell_pixels=1), walk([2, 3, 4, 3, 2, 3], twin=[0])
    with torch.no_grad():  # It scores red, and so both alike.
        for weight in network.finder.parameters():
            weight.zero_()
        network.finder.look.weight[0, 0], network.finder.score.weight[0, 0] = 30, 1
    note_scenery(network, replay)
    found = network.finder(network.standardised(replay.pictures[1:]))
    assert found.round().tolist() == replay.positions[1:].tolist()


def test_the_bonus_is_for_a_colour_that_the_agent_has_not_gone_to_wherever_it_lies():
    replay = walk([0, 1, 2, 3, 4, 3, 2, 1] * 20)
    explores = exploration_of(PlayNetwork(3, cell_pixels=1), replay, torch.zeros(1))
    plain, moved = torch.zeros(2, 1, 3, 1, 6, dtype=torch.uint8)
    moved[0, 2, 0, 2] = 255
    gained = explores(moved).bonus - explores(plain).bonus
    assert gained[0, 0].gt(0.5).tolist() == [n == 2 for n in range(6)]
    assert not explores(moved).untried.any()
    optimist = exploration_of(PlayNetwork(3, cell_pixels=1), replay, torch.zeros(1), True)
    assert optimist(moved).untried[0, 0].tolist() == [n == 2 for n in range(6)]


@pytest.mark.parametrize(("untried", "action"), [(None, 0), (0, 0), (1, 1)])
def test_only_an_untried_cell_is_entered_against_a_predicted_death(monkeypatch, untried, action):
    """Of two cells, the right one has a bonus and is thought deadly. Action 1 goes there."""
    policy = PlayPolicy(PlayNetwork(2, cell_pixels=1, horizon=2))
    landings, events = torch.zeros(1, 2, 2, 9, 1, 2), torch.zeros(1, 2, 6, 9, 1, 2)
    landings[:, :, 0, 0] = landings[:, :, 1, 0, 0, 1] = 1
    landings[:, :, 1, LANDINGS.index((0, 1)), 0, 0] = 1
    events[:, :, DEATH] = at_landings(torch.tensor([[[0.0, 1]]]))[:, None]
    outcomes = Outcomes(landings, events, torch.zeros_like(events))
    monkeypatch.setattr(policy.network.moves, "everywhere", lambda _: outcomes)
    is_untried = torch.tensor([[[untried == cell for cell in range(2)]]])
    exploration = Exploration(torch.tensor([[[0.0, 1]]]), is_untried)
    frames, visits = torch.zeros(1, 6, 1, 2, dtype=torch.uint8), torch.zeros(1, 1, 2)
    with torch.no_grad():
        decision = policy(frames, visits, torch.zeros(1, 2), exploration=exploration)
    assert decision.action.item() == action


@pytest.mark.parametrize(("outcome", "offset"), [("success", (0, 1)), ("crash", None)])
def test_only_a_win_shows_where_the_last_step_landed(outcome, offset):
    network, replay = PlayNetwork(3, cell_pixels=1), walk([4, 5], outcome)
    batch = move_batches(network, replay, returns(replay), 1, 2, 100)(0)
    assert set(batch.landings.tolist()) == {LANDINGS.index(offset) if offset else -1}


def test_the_replay_keeps_its_latest_steps_and_no_clip_crosses_an_episodes_end():
    replay = replay_of(([1, 2, 3, 4], "crash"), ([5], "timeout"))
    assert replay.ahead(replay.steps[2:3], 6)[1].tolist() == [[True] * 2 + [False] * 4]
    latest = replay.latest(3)
    assert latest.rewards[latest.steps].tolist() == [3, 4, 5]


@pytest.mark.parametrize("shape", [(10, 12, 4), (4, 10, 12), (20, 24, 3), (3, 20, 24), (10, 12)])
def test_a_picture_is_read_in_either_layout_and_the_previous_one_is_kept(shape):
    wanted = (4 if 4 in shape else 3, 10, 12)
    last = framed(np.ones(shape, bool), None, wanted, ())["frames"]
    previous, current = np.split(framed(np.zeros(shape, bool), last, wanted, ())["frames"], 2)
    assert previous.shape == wanted
    assert (previous.min(), current.max()) == (255, 0)


def test_a_held_action_sums_its_rewards_and_stops_at_the_episodes_end():
    env = Repeated(EnvMaker("CartPole-v1", max_episode_steps=6), 4)()
    env.reset(seed=0)
    assert [env.step(action)[1:4] for action in (0, 1)] == [(4, False, False), (2, False, True)]


def test_currents_are_the_same_for_one_seed_and_carry_the_fox_only_sometimes():
    def fox_after_waiting(seed):
        (env := gym.make("wayfox/Currents-v0").unwrapped).reset(seed=seed)
        env._fox = start = next(c for c in range(64) if env._landings[1, 2, c] != c)
        env.step(2)
        return env._fox != start

    carried = [fox_after_waiting(seed) for seed in range(100)]
    assert 70 <= sum(carried) <= 90
    assert carried[:10] == [fox_after_waiting(seed) for seed in range(10)]
