"""Real tracks against their targets: `python -m benchmarks.tracks [PART ...]`.

The parts are `drone`, `drone_elsewhere`, `pets`, `borlange` and `hour`; the default is all. They
read the folder that `WAYFOX_DATA` names, as `docs/tracks.md` describes. It exits 1 if a
target is missed. Runs are kept under `runs/benchmarks/`.
"""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any
from xml.etree import ElementTree

import av
import numpy as np
import torch

from benchmarks.targets import Targets, run_parts
from benchmarks.training import Measured, measure
from examples import travel_times
from wayfox.conf import load_config
from wayfox.envs.episode import Episode
from wayfox.experiments import load_policy
from wayfox.experiments.tasks import task_of
from wayfox.lightning_modules.tracks.error import route_errors
from wayfox.networks.controls import Counts, Straight

_SEEDS = range(3)
_DRONE_GRID, _LONG_PIXELS = "data.grid=[60,45]", 300
_ELSEWHERE = ("little-video0", "nexus-video10")
_PETS_GRID, _PETS_TEST = (12, 16), range(640, 795, 5)
_COLUMNS = "frame,id,x,y,width,height"


def drone(targets: Targets) -> None:
    """All eight videos in one run, scored on the latest long tracks of each."""
    keys = (f"data.tracks={_data('stanford-drone')}", _DRONE_GRID)
    earlier, _, test = _episodes(*keys).values()
    counts, smoothed = (_long_error(Counts(earlier, None, 4, each), test) for each in (False, True))
    targets.note("Drone, long test tracks", str(len(_long(test))))
    targets.note("Drone, straight", f"{_long_error(Straight(None, 8, 4), test):.1f} px")
    targets.note("Drone, counts", f"{counts:.1f} px")
    targets.note("Drone, smoothed counts", f"{smoothed:.1f} px")
    errors = [_drone_run(targets, "Drone", seed, keys, test) for seed in _SEEDS]
    targets.check("Drone, mean", fmean(errors), "under", round(smoothed, 1), " px")
    targets.check(
        "Drone, below the counts", 100 - 100 * fmean(errors) / counts, "at least", 10, "%"
    )


def drone_elsewhere(targets: Targets) -> None:
    """Six videos in training, and all long tracks of two from other places in the test."""
    with tempfile.TemporaryDirectory() as scratch:
        seen, new = Path(scratch, "seen"), Path(scratch, "new")
        for video in _data("stanford-drone").iterdir():
            (folder := new if video.name in _ELSEWHERE else seen).mkdir(exist_ok=True)
            (folder / video.name).symlink_to(video)
        test = [
            each for part in _episodes(f"data.tracks={new}", _DRONE_GRID).values() for each in part
        ]
        targets.note("Elsewhere, long tracks", str(len(_long(test))))
        targets.note("Elsewhere, straight", f"{_long_error(Straight(None, 8, 4), test):.1f} px")
        for seed in _SEEDS:
            _drone_run(targets, "Elsewhere", seed, (f"data.tracks={seen}", _DRONE_GRID), test)


def pets(targets: Targets) -> None:
    """The video as it is, with its boxes written as a table."""
    video, boxes = _data("pets-2009/vtest.avi"), pets_boxes()
    with tempfile.NamedTemporaryFile(suffix=".csv") as table:
        np.savetxt(table.name, boxes, "%g", ",", header=_COLUMNS, comments="")
        keys = (f"data.tracks={table.name}", f"data.video={video}", f"data.grid={[*_PETS_GRID]}")
        runs = [measure("train.py", f"pets-{seed}", *keys, f"seed={seed}") for seed in _SEEDS]
    rows = {f"seed {seed}": _results(run)["test"] for seed, run in enumerate(runs)}
    for name, row in (rows | _results(runs[0])["controls"]).items():
        targets.note(
            f"PETS, {name}", f"{row['route_error']:.1f} px, {row['first_move']:.1%} of first moves"
        )
    line = _results(runs[0])["controls"]["straight"]["route_error"]
    worst = max(row["route_error"] for row in rows.values())
    targets.check("PETS, the worst seed's lead on straight", line - worst, "at least", 0, " px")
    for seed, run in enumerate(runs):
        share = 100 * not_cheaper(run.folder, video, boxes, _PETS_TEST)
        targets.check(f"PETS, seed {seed}, a person's cell no cheaper", share, "at least", 80, "%")


def borlange(targets: Targets) -> None:
    """The example as it is."""
    town = travel_times.read_town(_data("borlange"))
    runs = [travel_times.compare(town, seed) for seed in _SEEDS]
    rows = runs[0] | {f"learned, seed {seed}": run.pop("learned") for seed, run in enumerate(runs)}
    for name, (overlap, exact) in rows.items():
        targets.note(f"Borlänge, {name}", f"overlap {overlap:.3f}, exact {exact:.1%}")
    overlap, exact = np.mean([rows[f"learned, seed {seed}"] for seed in _SEEDS], axis=0)
    targets.check("Borlänge, overlap", overlap, "at least", 0.88, "")
    targets.check(
        "Borlänge, exact", 100 * exact, "at least", round(100 * rows["counts"][1], 1), "%"
    )


def hour(targets: Targets) -> None:
    """PETS once, and repeated with new people for an hour at 10 frames a second."""
    boxes, peaks = pets_boxes(), []
    for repeats in (1, 46):
        with tempfile.TemporaryDirectory() as scratch:
            table, video = Path(scratch, "tracks.csv"), Path(scratch, "video.avi")
            frames = _repeat(_data("pets-2009/vtest.avi"), video, repeats)
            rows = [boxes + np.array([frames, 100, 0, 0, 0, 0]) * turn for turn in range(repeats)]
            np.savetxt(table, np.concatenate(rows), "%g", ",", header=_COLUMNS, comments="")
            keys = (f"data.tracks={table}", f"data.video={video}", f"data.grid={[*_PETS_GRID]}")
            run = measure("train.py", f"pets-{repeats}-times", *keys)
        targets.note(f"{repeats * frames:,} frames", f"{run.gigabytes:.2f} GB, {run.seconds:.0f} s")
        peaks.append(run.gigabytes)
    targets.check("an hour's further memory", peaks[1] - peaks[0], "under", 0.25, " GB")


def pets_boxes() -> Any:
    """`[N, 6]` rows of `_COLUMNS`."""
    frames = ElementTree.parse(_data("pets-2009/PETS2009-S2L1.xml")).iter("frame")
    rows = [
        [frame.get("number"), person.get("id"), *map(box.get, ("xc", "yc", "w", "h"))]
        for frame in frames
        for person in frame.iter("object")
        for box in person.iter("box")
    ]
    return np.array(rows, float)


def not_cheaper(run: Path, video: Path, boxes: Any, frames: range) -> float:
    """How often a person's cell costs no less at the next step than with them painted out."""
    policy, found = load_policy(run), []
    with av.open(str(video)) as file:
        decoded = enumerate(file.decode(video=0))
        shown = {n: each.to_ndarray(format="rgb24") for n, each in decoded if n in frames}
    empty = np.median([*shown.values()], axis=0).astype(np.uint8)
    for now, person, x, y, *_ in boxes[np.isin(boxes[:, 0], frames[1:])]:
        both = {each: shown[each].copy() for each in (int(now) - frames.step, int(now))}
        cell = (np.array([y, x]) * _PETS_GRID / empty.shape[:2]).astype(int)
        before = policy.plan(*both.values(), (0, 0), (0, 0)).costs[1, *cell]
        for frame, _, x, y, width, height in boxes[
            np.isin(boxes[:, 0], [*both]) & (boxes[:, 1] == person)
        ]:
            top, left = max(int(y - height / 2), 0), max(int(x - width / 2), 0)
            box = np.s_[top : int(y + height / 2), left : int(x + width / 2)]
            both[frame][box] = empty[box]
        found.append(bool(before >= policy.plan(*both.values(), (0, 0), (0, 0)).costs[1, *cell]))
    return fmean(found)


def _repeat(source: Path, target: Path, repeats: int) -> int:
    """Copy the video's packets so many times. Gives the number of its frames."""
    with av.open(str(source)) as given, av.open(str(target), "w") as made:
        stream = made.add_stream_from_template(given.streams.video[0])
        packets = [each for each in given.demux(video=0) if each.size]
        for number, each in enumerate(packets * repeats):
            packet = av.Packet(bytes(each))
            packet.stream, packet.time_base, packet.is_keyframe = (
                stream,
                each.time_base,
                each.is_keyframe,
            )
            packet.pts = packet.dts = number
            made.mux(packet)
    return len(packets)


def _drone_run(
    targets: Targets, name: str, seed: int, keys: Sequence[str], test: Sequence[Episode]
) -> float:
    run = measure("train.py", f"{name.lower()}-{seed}", *keys, f"seed={seed}")
    error = _long_error(load_policy(run.folder).module, test)
    targets.note(f"{name}, seed {seed}", f"{error:.1f} px, {run.seconds:.0f} s")
    return error


def _episodes(*keys: str) -> dict[str, list[Episode]]:
    """Those that a run with these keys has in each split."""
    shown = task_of(load_config([*keys])).demonstrations(trains=True)
    val, test = (
        [e for chunk in part for e in chunk.items.values()] for part in (shown.val, shown.test)
    )
    return {"train": [*shown.train], "val": val, "test": test}


def _long(episodes: Sequence[Any]) -> list[Episode]:
    return [e for e in episodes if np.linalg.norm(e.route[-1] - e.route[0]) >= _LONG_PIXELS]


@torch.no_grad()
def _long_error(policy: Any, episodes: Sequence[Episode]) -> float:
    measured = route_errors(policy, torch.device("cpu"))
    return fmean(measured.of(each)["route_error"] for each in _long(episodes))


def _results(run: Measured) -> Any:
    return json.loads((run.folder / "results.json").read_text())


def _data(name: str) -> Path:
    if not (path := Path(os.environ.get("WAYFOX_DATA", ""), name)).exists():
        raise SystemExit(f"{path} is missing; docs/tracks.md says what WAYFOX_DATA must hold")
    return path.resolve()


if __name__ == "__main__":
    sys.exit(run_parts((drone, drone_elsewhere, pets, borlange, hour), sys.argv[1:]))
