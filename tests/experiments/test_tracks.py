"""Runs on tracks, over a still picture and over a video."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from tests import recordings as made
from wayfox.conf import load_config, load_evaluation_config
from wayfox.datamodules import TrackData
from wayfox.envs.episode import Episode
from wayfox.experiments import evaluate, load_policy, train
from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.experiments.runs.results import verdict
from wayfox.lightning_modules.tracks.error import beats_the_line
from wayfox.lightning_modules.tracks.module import RouteModule, route_loss
from wayfox.networks import ConvCosts, Habits, RoutePolicy

BRIEF = [
    made.GRID,
    "trainer.max_steps=4",
    "trainer.val_check_interval=2",
    "trainer.accelerator=cpu",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites") / "square"
    folder.mkdir()
    made.write_table(folder / "t.csv", made.rows())
    made.write_picture(folder / "p.png")
    made.write_video(folder.parent / "clip.mkv", made.rows())
    return folder


def on_picture(site):
    return [f"data.tracks={site / 't.csv'}", f"data.picture={site / 'p.png'}", *BRIEF]


def on_video(site):
    return [f"data.tracks={site / 't.csv'}", f"data.video={site.parent / 'clip.mkv'}", *BRIEF]


@pytest.fixture(scope="module")
def still(site, tmp_path_factory):
    return train(load_config([*on_picture(site), f"out={tmp_path_factory.mktemp('run')}"]))


def test_a_still_picture_gives_routes_that_beat_the_controls(still):
    test, controls = still.results["test"], still.results["controls"]
    assert (test["levels"], still.results["tracks"]["used"]) == (4, 20)
    assert [*controls] == ["waiting", "straight", "counts", "smoothed_counts"]
    assert all(set(each) == set(test) for each in controls.values())
    errors = {name: each["route_error"] for name, each in controls.items()}
    assert test["route_error"] < 4 < errors["counts"] < errors["waiting"]
    assert errors["straight"] > 10
    assert errors["smoothed_counts"] < errors["counts"]
    page = (still.folder / "report.html").read_text()
    assert page.index("The tracks on the scene") < page.index("<img")
    assert "Routes in t.csv" in page
    assert "20 of 20 tracks are used. They span 86% of the picture" in page
    assert "width and 58% of its height" in page


def test_a_route_keeps_to_the_right_at_any_size_of_the_picture(still):
    policy = load_policy(still.folder)
    there = policy.route(made.scene(), (9, 47.5), [119, 47])
    back = policy.route(made.scene().repeat(2, 0).repeat(2, 1), (238, 94), (18, 94))
    assert there[[0, -1]].tolist() == [[9, 47.5], [119, 47]]
    assert there[len(there) // 2, 1] > 64
    assert back[len(back) // 2, 1] < 2 * 32
    assert np.abs(policy.route(255 - made.scene(), (9, 44), (119, 44))[:, 1] - 44).max() < 8
    assert policy.route(made.scene(), (9, 9), (10, 9)).tolist() == [[9, 9], [10, 9]]
    for wrong in [(128, 5), (5, np.nan), (1, 2, 3)]:
        with pytest.raises(ValueError, match="goal must be x and y in a picture 128 pixels wide"):
            policy.route(made.scene(), (9, 9), wrong)


def test_a_folder_and_a_resumed_run_give_the_same_weights(still, site):
    longer = ["optimizer.schedule_steps=4", "trainer.max_steps=2", "out=run"]
    train(load_config([f"data.tracks={site.parent}", *BRIEF, *longer]))
    train(load_config(["resume=run", "trainer.max_steps=4"]))
    ours, theirs = (load_policy(run, checkpoint="last").module for run in ("run", still.folder))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def test_evaluation_scores_only_what_the_run_has_not_seen(still, site):
    def results(*keys):
        return evaluate(load_evaluation_config([f"run={still.folder}", *keys])).results

    for own in (results(), results(f"data.tracks={site.parent}")):
        assert (own["test"], own["controls"]) == (still.results["test"], still.results["controls"])
    made.write_table(Path("later.csv"), [(row[0] + 999, *row[1:]) for row in made.rows(6)])
    later = results("data.tracks=later.csv", f"data.picture={site / 'p.png'}")["test"]
    assert later["levels"] == 6
    assert later["route_error"] < 4


def test_a_table_that_is_saved_again_is_still_known(still, site):
    made.write_table(
        Path("again.csv"), [(f, 99 - i, x, round(y), 6, 6) for f, i, x, y, *_ in made.rows()]
    )
    keys = ["data.tracks=again.csv", f"data.picture={site / 'p.png'}"]
    old = shutil.copytree(Path(__file__).parents[1] / "data/release-0.2.0", ".", dirs_exist_ok=True)
    for run in (still.folder, Path(old, "tracks")):
        assert (
            evaluate(load_evaluation_config([f"run={run}", *keys])).results["test"]["levels"] == 4
        )


def test_where_people_go_straight_the_line_is_kept_even_under_an_average(site):
    rows = [(f, i, x, 10 + i * 3 + (x - 9) / 7, 6, 6) for f, i, x, *_ in made.rows()]
    table = made.write_table(Path("own.csv"), rows)
    table.write_text(table.read_text().replace("frame,id,x", "t,person,cx"))
    keys = [*on_picture(site), "data.tracks=own.csv", "data.columns={frame: t, id: person, x: cx}"]
    keys += ["callbacks=[{target: 'pytorch_lightning.callbacks:EMAWeightAveraging'}]"]
    run = train(load_config(keys))
    assert run.results["test"] == run.results["controls"]["straight"]
    assert run.results["val"]["route_error"] == pytest.approx(0, abs=1e-6)
    assert "routes are straight" in verdict(run.results)[0]
    policy = load_policy(run.folder)
    assert policy.route(made.scene(), (9, 9), (99, 40)).tolist() == [[9, 9], [99, 40]]
    habits = Habits()
    data = TrackData(
        table, (12, 16), picture=site / "p.png", columns=dict(load_config(keys).data.columns)
    )
    habits.remember(data.samples.episodes)
    assert policy.module.habits.steps.equal(habits.steps)
    other = [f"run={run.folder}", *on_picture(site)[:2]]
    assert evaluate(load_evaluation_config(other)).results["test"]["levels"] == 20
    table.write_text(table.read_text().replace("t,person,cx", "n,id,x"))
    again = load_evaluation_config([f"run={run.folder}", "data.columns={frame: n}"])
    assert evaluate(again).results["test"] == run.results["test"]


def test_a_lead_within_the_noise_does_not_beat_the_line():
    def found(*errors):
        return [{"line_error": 10.0, "route_error": each} for each in errors]

    assert beats_the_line(found(9, 8, 9))
    assert beats_the_line(found(9))
    assert not beats_the_line(found(2, 15, 11))


def test_a_run_resumes_only_on_its_own_picture(still, site, refusal):
    shutil.copytree(still.folder, "run")
    made.write_picture(Path("other.png"), 255 - made.scene())
    assert "the data has changed" in refusal(train_command, "resume=run", "data.picture=other.png")


def test_a_video_gives_a_policy_that_plans_in_time(site):
    finished = train(load_config([*on_video(site), "trainer.max_steps=2"]))
    results, policy = finished.results, load_policy(finished.folder)
    assert results["tracks"]["frames_per_step"] == {"t.csv": 4}
    assert results["test"]["first_move"] > results["controls"]["waiting"]["first_move"]
    assert results["test"]["route_error"] < results["controls"]["straight"]["route_error"] / 2
    blocked = np.zeros((12, 16), bool)
    blocked[7:, 2:] = True
    free, kept = (policy.plan(*[made.scene()] * 2, (6, 1), (6, 14), b) for b in (None, blocked))
    assert free.cells[-1, 0] > 7 > kept.cells[:, 0].max()
    assert policy.plan(*[made.scene()] * 2, (6, 1), blocked, others=[[[6, 2]]]).length == 1
    for row, column in [(1, 1), (2, 8), (10, 5), (9, 13)]:
        seen = made.scene()
        seen[8 * row + 1 : 8 * row + 7, 8 * column + 1 : 8 * column + 7] = made.PERSON
        added = policy.plan(seen, seen, (6, 1), (6, 14)).costs - free.costs
        assert added[1, row, column] > 0.01
        assert added.min() > -1e-6
    with pytest.raises(ValueError, match="cannot be exported"):
        policy.export("policy.onnx")


@pytest.mark.filterwarnings("ignore:.*[Tt]he forecast")
@pytest.mark.parametrize("experiment", ["nap", "nap_forecast", "baseline"])
def test_the_other_imitators_take_tracks(site, experiment):
    keys = [*on_video(site), f"experiment={experiment}", "data.batch_size=2", "data.cell_pixels=2"]
    keys += ["trainer.val_check_interval=4", "forecast.share=0.5", "nap.horizon=3"]
    keys += ["env.render=false", *["network.target=conv"] * (experiment == "baseline")]
    results = json.loads((train(load_config(keys)).folder / "results.json").read_text())
    assert ("route_error" in results["test"]) == (experiment != "baseline")
    assert 0 <= results["controls"]["counts"]["first_move"] <= 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("data.picture=null", "needs either data.video or data.picture"),
        ("data.video=clip.mp4", "needs either data.video or data.picture"),
        ("data.tracks=null", "go with data.tracks"),
        ("data.tracks=absent.csv", "absent.csv: No such file"),
        ("data.picture=absent.png", "absent.png: No such file"),
        ("data.grid=null", "needs data.grid"),
        ("data.grid=[1,2]", "no track is left for the train set. 0 of 20 tracks are used"),
        ("data.moves=4", "takes no data.path"),
        ("nap.horizon=8", "a still picture has no time axis"),
        ("experiment=rnet", "data.tracks is for NAP"),
        ("nap.endpoints=learned", "without endpoints"),
    ],
)
def test_keys_that_do_not_fit_are_refused(site, keys, cause, refusal):
    assert cause in refusal(train_command, *on_picture(site), keys)


def test_a_run_that_had_no_tracks_is_not_evaluated_on_them(run, site, refusal):
    assert "trained on tracks" in refusal(evaluate_command, f"run={run}", *on_picture(site)[:2])


def test_a_trainer_of_ones_own_fits_the_module_and_its_checkpoint_keeps_the_tracks(site):
    data = TrackData(site / "t.csv", (12, 16), picture=site / "p.png", batch_size=4)
    module = RouteModule(RoutePolicy(ConvCosts(1), Habits(), None))
    trainer = Trainer(max_steps=2, accelerator="cpu", logger=False, enable_checkpointing=False)
    trainer.fit(module, data)
    trainer.save_checkpoint("own.ckpt")
    loaded = RouteModule.load_from_checkpoint("own.ckpt")
    assert trainer.test(loaded, data, verbose=False)[0]["test/route_error"] < 4


def test_a_control_with_better_first_moves_is_named_though_its_routes_are_worse():
    waiting = {"route_error": 50.0, "first_move": 0.5}
    results = {"test": {"route_error": 9.0, "first_move": 0.4}, "controls": {"waiting": waiting}}
    (said,) = verdict(results)
    assert "its first_move is 50.0%, against 40.0%" in said


def test_in_training_a_sample_does_not_see_its_own_track():
    picture, habits = np.zeros((3, 16, 16), np.uint8), Habits(straight=0.0)
    habits.remember([Episode([picture], positions=np.array([[0, 0], [0, 1], [1, 2]]))])
    asked = (torch.tensor(picture)[None], torch.tensor([[0, 1]]), torch.tensor([[1, 2]]), (2, 3))
    assert habits.eval()(*asked).max() < 1
    assert habits.train()(*asked).min() == 1


def test_the_loss_pulls_the_route_onto_the_experts():
    torch.manual_seed(0)
    arc = [[0, 0], [1, 1], [2, 2], [3, 3], [3, 4], [3, 5], [2, 6], [1, 7], [0, 8]]
    expert, logs = torch.tensor([arc] * 8), torch.zeros(1, 1, 5, 9, requires_grad=True)
    optimizer, losses = torch.optim.Adam([logs], lr=0.1), []
    for _ in range(60):
        optimizer.zero_grad()
        losses.append(route_loss(logs.exp().expand(8, 8, 5, 9), expert))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 4
