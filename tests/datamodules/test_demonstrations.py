import io
import tracemalloc
import zipfile
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import numpy as np
import pytest
import torch

from wayfox.datamodules import (
    DemonstrationData,
    DemonstrationError,
    export_demonstrations,
    write_episode,
)
from wayfox.datamodules.demonstrations import moves_in
from wayfox.datamodules.episode_files import read_episode
from wayfox.datamodules.episodes import EpisodeFormat
from wayfox.datamodules.samples import ExpertSamples
from wayfox.envs import generate_splits

FRAMES = np.random.default_rng(0).integers(256, size=(3, 4, 6, 3), dtype=np.uint8)
CELLS = np.array([[0, 0], [0, 1], [1, 1]])
SHOWN = [{"frames": FRAMES + i, "cells": CELLS} for i in range(3)]


def read(path, pixels=2, moves=4, needs="cells"):
    return read_episode(path, EpisodeFormat((2, 3), pixels, moves, needs))


def read_splits(folder, grid, pixels, moves):
    return DemonstrationData(folder, grid, cell_pixels=pixels, moves=moves).splits


def test_the_export_gives_the_generators_samples(tmp_path):
    splits = generate_splits(5, 7, train=12, val=1, test=2, seed=0)
    export_demonstrations(tmp_path, splits)
    for name, shown in read_splits(tmp_path, (5, 7), 8, 4).items():
        ours, theirs = ExpertSamples(shown, 9), ExpertSamples(getattr(splits, name), 9)
        torch.testing.assert_close(ours[range(len(ours))], theirs[range(len(theirs))])
    with pytest.raises(FileExistsError):
        export_demonstrations(tmp_path, splits)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("arrange", [np.ascontiguousarray, np.asfortranarray])
def test_files_read_the_same_however_they_were_saved(tmp_path, save, arrange):
    save(tmp_path / "a.npz", frames=arrange(FRAMES), cells=arrange(CELLS.astype(">u2")), note=[{}])
    shown = read(tmp_path / "a.npz")
    assert shown.path.tolist() == CELLS.tolist()
    for step, pair in enumerate([(0, 0), (0, 1), (1, 2)]):
        wanted = np.concatenate(FRAMES[list(pair)].transpose(0, 3, 1, 2))
        np.testing.assert_array_equal(shown.frames(step), wanted)


def test_grey_pictures_of_any_size_are_fitted_to_the_grid(tmp_path):
    cells = np.uint8([[10, 20, 30], [40, 50, 60]])
    write_episode(tmp_path / "a.npz", [cells.repeat(7, 0).repeat(5, 1)] * 3, CELLS)
    np.testing.assert_array_equal(read(tmp_path / "a.npz", pixels=1).frames(1), [cells] * 6)


def test_only_the_pictures_asked_for_are_held(tmp_path):
    write_episode(tmp_path / "a.npz", np.zeros((400, 100, 150), np.uint8), [[0, 0]] * 400)
    tracemalloc.start()
    read(tmp_path / "a.npz").frames(300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 100 * 150 / 2


def test_a_plain_folder_is_split_by_episode_and_a_diagonal_means_8_moves(tmp_path):
    for number in range(20):
        write_episode(tmp_path / f"{number}.npz", FRAMES + number, CELLS)
    (tmp_path / "._0.npz").write_bytes(b"a copy made by macOS")
    splits = read_splits(tmp_path, (2, 3), 2, 8)
    assert [len(each) for each in splits.values()] == [16, 2, 2]
    assert len({each.source.name for shown in splits.values() for each in shown}) == 20
    write_episode(tmp_path / "diagonal.npz", FRAMES, [[0, 0], [1, 1], [1, 1]])
    assert moves_in(splits["train"]) == 4
    assert moves_in([read(tmp_path / "diagonal.npz", moves=8)]) == 8


class Payload:
    def __reduce__(self):
        return (pytest.fail, ("it was unpickled",))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"cells": [[0, 0], [0, 2], [0, 2]]}, r"step 1: a jump from \[0, 0\] to \[0, 2\]"),
        ({"cells": [[0, 0], [0, 0], [1, 1]]}, "step 2: a jump .* none of the 4 moves"),
        ({"cells": [[1, 0], [1, 1], [2, 1]]}, r"step 2: the cell \[2, 1\] is off the 2x3 grid"),
        ({"cells": [[-1, 0], [0, 0], [0, 0]]}, r"step 0: the cell \[-1, 0\] is off"),
        ({"cells": CELLS[:2]}, "step 2 has no cell: the lengths are unequal, 3 frames and 2 cells"),
        ({"cells": CELLS / 1}, r"cells must be integers \[L, 2\]"),
        ({"cells": np.full((3, 2), Payload())}, "cells must be integers"),
        ({"frames": np.full(3, Payload())}, "never unpickled"),
        ({"frames": FRAMES / 255}, "frames is float64 from step 0 on, so its range is unclear"),
        ({"frames": FRAMES.transpose(0, 3, 1, 2)}, r"frames must be \[L, height, width, 3\]"),
        ({"frames": FRAMES[:1], "cells": CELLS[:1]}, "2 to 100,000 frames"),
        ({"previous": FRAMES[0, :2]}, r"previous is \[2, 6, 3\], but a frame is \[4, 6, 3\]"),
        ({"cells": None}, "no array named cells, only: frames"),
    ],
)
def test_a_bad_file_is_named_with_its_step_and_cause(tmp_path, arrays, message):
    arrays = {"frames": FRAMES, "cells": CELLS, **arrays}
    np.savez(tmp_path / "bad.npz", **{name: a for name, a in arrays.items() if a is not None})
    with pytest.raises(DemonstrationError, match=f"bad.npz: .*{message}"):
        read(tmp_path / "bad.npz")


def test_bad_folders(tmp_path):
    def refusal(folder):
        with pytest.raises(DemonstrationError) as caught:
            read_splits(folder, (2, 3), 2, 4)
        return str(caught.value)

    assert "absent: No such file" in refusal(tmp_path / "absent")
    assert "holds no .npz file" in refusal(tmp_path)
    for name in "ab":
        write_episode(tmp_path / f"{name}.npz", FRAMES, CELLS)
    assert "at least 3 episodes" in refusal(tmp_path)
    (tmp_path / "c.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:99])
    assert "c.npz: cut off" in refusal(tmp_path)
    (tmp_path / "c.npz").unlink()
    write_episode(tmp_path / "train/d.npz", FRAMES, CELLS)
    assert "a.npz: move it into train, val or test" in refusal(tmp_path)


def names(splits):
    return {split: sorted(Path(e.source.name).name for e in part) for split, part in splits.items()}


def test_subfolders_are_read_and_name_splits_in_any_spelling(tmp_path):
    for number in range(52):
        folder = tmp_path / "a" / ("monday" * (number >= 12))
        write_episode(folder / f"{number}.npz", FRAMES + number, CELLS)
    (tmp_path / "a/monday/loop").symlink_to(tmp_path / "a")
    assert sum(map(len, read_splits(tmp_path / "a", (2, 3), 2, 4).values())) == 52
    for name in ("Train/1", "Train/may/2", "VAL/3", "valid/4", "may/validation/5", "TEST/6"):
        write_episode(tmp_path / f"b/{name}.npz", FRAMES + int(name[-1]), CELLS)
    assert names(read_splits(tmp_path / "b", (2, 3), 2, 4)) == {
        "train": ["1.npz", "2.npz"],
        "val": ["3.npz", "4.npz", "5.npz"],
        "test": ["6.npz"],
    }


@pytest.mark.parametrize("arrange", [np.ascontiguousarray, np.asfortranarray])
def test_pixels_that_are_cut_short_are_found_on_reading(tmp_path, arrange):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for name, values, missing in (("frames", arrange(FRAMES), 5), ("cells", CELLS, 0)):
            np.save(content := io.BytesIO(), values)
            archive.writestr(f"{name}.npy", content.getvalue()[: content.tell() - missing])
    with pytest.raises(DemonstrationError, match=r"a\.npz: cut off.*fewer values"):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("name", "arrays", "message"),
    [
        ("a.npz", {"cells": [[0, 0], [0, 2], [0, 2]]}, "step 1: a jump"),
        ("a.npz", {"cells": [[3, 0], [4, 0], [4, 0]]}, r"\[4, 0\] is off the 4x6 picture"),
        ("a.npz", {"cells": CELLS[:2]}, "the lengths are unequal"),
        ("a.npz", {"frames": FRAMES / 255}, "its range is unclear"),
        ("a.npy", {}, "must end in .npz"),
    ],
)
def test_a_bad_episode_is_refused_before_it_is_written(tmp_path, name, arrays, message):
    with pytest.raises(DemonstrationError, match=message):
        write_episode(tmp_path / "new" / name, **{"frames": FRAMES, "cells": CELLS, **arrays})
    assert not any(tmp_path.iterdir())


def test_episodes_in_memory_give_the_samples_of_their_files(tmp_path):
    given = {
        split: [
            {"frames": FRAMES + i, "cells": CELLS.tolist(), "previous": torch.tensor(FRAMES[2])}
        ]
        for i, split in enumerate(("train", "val", "test"))
    }
    for split, (episode,) in given.items():
        write_episode(tmp_path / split / "a.npz", **episode)
    one, other = (DemonstrationData(each, (2, 3), 4) for each in (given, tmp_path))
    torch.testing.assert_close(one.samples[[0, 1]], other.samples[[0, 1]])
    assert one.splits["val"][0].source.digest == other.splits["val"][0].source.digest
    assert one.splits["val"][0].source.digest != one.splits["test"][0].source.digest
    with pytest.raises(DemonstrationError, match="episode 1: it has no array named cells"):
        DemonstrationData([given["val"][0], {"frames": FRAMES}], (2, 3))


def test_pictures_survive_the_pickling_that_spawned_workers_use(tmp_path):
    write_episode(tmp_path / "a.npz", FRAMES, CELLS)
    shown = read(tmp_path / "a.npz")
    copy = ForkingPickler.loads(ForkingPickler.dumps(shown))
    del shown
    np.testing.assert_array_equal(copy.clip(0, 3), FRAMES.transpose(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (FRAMES[:, :2], r"its pictures are \[2, 6, 3\], but those of the demonstrations are"),
        (FRAMES[..., :2], r"its pictures are \[4, 6, 2\]"),
        (FRAMES[:1], "an episode has 2 to 100,000 frames"),
    ],
)
def test_footage_that_does_not_fit_is_refused_by_name(tmp_path, frames, message):
    np.savez(tmp_path / "odd.npz", frames=frames)
    with pytest.raises(DemonstrationError, match=f"odd.npz: {message}"):
        DemonstrationData(SHOWN, (2, 3), footage=tmp_path)


def test_footage_never_holds_a_held_out_episode():
    with pytest.warns(UserWarning, match="2 episodes are left out of the footage"):
        data = DemonstrationData(SHOWN, (2, 3), footage=[*SHOWN, {"frames": FRAMES + 9}])
    assert len(data.footage) == 2


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("grid", [(3, 4), (2, 2), (6, 8)])
def test_frames_with_their_channels_first_are_refused(channels, grid):
    shown = {"frames": np.zeros((3, channels, 24, 32), np.uint8), "cells": CELLS}
    with pytest.raises(DemonstrationError, match=rf"\[3, {channels}, 24, 32\] does not fit"):
        DemonstrationData([shown] * 3, grid)


def test_pictures_may_differ_in_resolution_but_not_lie_sideways():
    def of_sizes(*sizes):
        shown = [{"frames": np.ones((3, *size, 3), np.uint8), "cells": CELLS} for size in sizes]
        return DemonstrationData(shown, (6, 3))

    assert len(of_sizes((48, 24), (96, 48), (50, 24)).samples) == 2
    with pytest.raises(DemonstrationError, match=r"episode 2: .* are 24x48, but .* are 48x24"):
        of_sizes((48, 24), (96, 48), (24, 48))


@pytest.mark.parametrize(
    ("rewards", "terminated", "outcome"),
    [
        ([0, 1], [False, True], "success"),
        ([0, -1], True, "crash"),
        ([1, 0], True, "ended"),
        ([0, 0], [0, 0], "timeout"),
    ],
)
def test_an_episode_of_play_keeps_its_steps_and_needs_no_cells(
    tmp_path, rewards, terminated, outcome
):
    steps = {"actions": [4, 2], "rewards": rewards, "terminated": terminated}
    write_episode(tmp_path / "a.npz", FRAMES, **steps)
    write_episode(tmp_path / "b.npz", FRAMES, [[0, 0], [1, 2], [0, 0]], **steps)
    bare, located = (read(tmp_path / f"{name}.npz", needs="actions") for name in "ab")
    assert (bare.actions.tolist(), bare.rewards.tolist(), bare.outcome) == (
        [4, 2],
        rewards,
        outcome,
    )
    assert (bare.positions, located.path[1].tolist(), located.goal) == (None, [1, 2], None)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"actions": [1, 2, 3]}, "actions must be integers, one for each of the 2 steps"),
        ({"actions": [0.5, 1]}, "actions must be integers"),
        ({"actions": None, "rewards": [0, 1]}, "no array named actions"),
        ({"rewards": [0, np.nan]}, "step 1: the reward is nan"),
        ({"terminated": [True, False]}, "step 0: the episode terminates before its end"),
    ],
)
def test_bad_steps_are_refused_before_they_are_written(tmp_path, steps, message):
    with pytest.raises(DemonstrationError, match=message):
        write_episode(tmp_path / "a.npz", FRAMES, **{"actions": [1, 2], **steps})
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("won", "lost"), [([0, 1], [0, 0]), ([-1, -1], [-1, -100]), ([0, 0, 10], [0, 1, 0])]
)
def test_a_demonstration_that_its_rewards_show_as_lost_is_not_imitated(won, lost):
    shown = [each | {"rewards": won} for each in SHOWN]
    shown.append({"frames": FRAMES + 9, "cells": CELLS, "rewards": lost})
    with pytest.warns(UserWarning, match="1 of the 4 episodes were lost.* episode 3"):
        data = DemonstrationData(shown, (2, 3))
    kept = [each for part in data.splits.values() for each in part]
    assert sorted(each.source.name for each in kept) == [f"episode {n}" for n in range(3)]
    assert all(each.goal.tolist() == [1, 1] for each in kept)


def test_rewards_that_show_no_outcome_lose_nothing_and_all_lost_is_refused():
    assert len(DemonstrationData([each | {"rewards": [0, 0]} for each in SHOWN], (2, 3)).samples)
    with pytest.raises(DemonstrationError, match="3 of the 3 episodes were lost, so there is"):
        DemonstrationData([each | {"rewards": [0, -1]} for each in SHOWN], (2, 3))
