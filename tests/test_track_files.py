"""Tables and videos as people save them, and what becomes of each track."""

import random
from contextlib import suppress
from itertools import combinations

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests import recordings as made
from wayfox.datamodules import DemonstrationError
from wayfox.datamodules.episodes import EpisodeFormat
from wayfox.datamodules.tracks.module import Recording
from wayfox.datamodules.tracks.paths import still_path
from wayfox.datamodules.tracks.splits import SHARES, by_steps, recognised, sketch
from wayfox.datamodules.tracks.tables import read_tracks
from wayfox.datamodules.tracks.videos import read_video
from wayfox.lightning_modules.tracks.error import route_error

LAYOUT = EpisodeFormat((12, 16), 8)
SAVED = {
    "clean": "frame,id,x,y,width,height\n0,7,10.5,20,4,6\n1,7,12,21,4,6\n",
    "any order": "Y,Height,ID,note,X,Frame,Width\n21,6,7,b,12,1,4\n20,6,7,a,10.5,0,4",
    "a spreadsheet": "\ufeffSite A;;\r\n\r\nFrame;Track ID;X (px);Y (px);w;h\r\n0;7;10,5;20;4;6\r\n"
    ";;;;;\r\n1;7.0;12;21;4;6\r\n",
    "quoted": '"frame"\t"id"\t"x"\t"y"\t"w"\t"h"\n0\t"7"\t10.5\t20\t4\t6\n1\t"7"\t12\t21\t4\t6\n',
    "aligned": "frame id  x     y  w h\n    0  7  10.5  20 4 6\n    1  7  12    21 4 6 \n",
    "gaps, repeats": "frame,id,x,y,w,h\n0,7,10.5,20,4,6\n1,7,12,21,4,6\n1,7,12,21,4,6\n2,7,,,,\n",
    "corners": "frame,id,bb_left,bb_top,bb_width,bb_height\n0,7,8.5,17,4,6\n1,7,10,18,4,6\n",
    "MOTChallenge": "1,7,8.5,17,4,6,1,-1,-1,-1\n2,7,10,18,4,6,1,-1,-1,-1\n3,7,1,1,4,6,0,-1,-1,-1\n",
    "MOTChallenge, from a spreadsheet": '"1";"7";"8,5";17;4;6\n2;7;1,0E+01;18;4;6\n',
    "Stanford Drone": '7 8.5 17 12.5 23 0 0 0 0 "Biker"\n7 10 18 14 24 1 0 0 1 "Biker"\n',
    "Stanford Drone, commas": "7,8.5,17,12.5,23,0,0,0,0,Biker,fast\n7,10,18,14,24,1,0,0,1,Biker\n",
    "Stanford Drone, tabs": "7 8.5 17 12.5 23 0 0 0 0 Bus\n7 10 18 14 24 1 0 0 1 Bus".replace(
        " ", "\t"
    ),
    "MOTChallenge, from 0": "sep=,\nSite A,,,\n0,7,8.5,17,4,6,1\n1,7,10,18,4,6,1\n",
    "MOTChallenge, with a header": "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n"
    "1,7,8.5,17,4,6,1,-1,-1,-1\n2,7,10,18,4,6,1,-1,-1,-1\n3,7,1,1,4,6,0,-1,-1,-1\n",
    "supervision": "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame\n"
    "8.5,17,12.5,23,0,0.9,7,0\n10,18,14,24,0,0.9,7,1\n1,1,2,2,0,0.3,,1\n",
    "two corners": "frame,id,x1,y1,x2,y2\n0,7,8.5,17,12.5,23\n1,7,10,18,14,24\n",
    "centres": "frame,id,x_center,y_center,w,h\n0,7,10.5,20,4,6\n1,7,12,21,4,6\n",
    "NumPy": "# frame id x y w h\n0 7.000e+00 10.5 20 4 6\n1 7.000e+00 12 21 4 6\n",
    "a title": "Tracks by frame and id\nframe,id,x,y,w,h\n0,7,10.5,20,4,6\n1,7,12,21,4,6\n",
    "lost, untracked": "frame,id,x,y,w,h\n0,7,10.5,20,4,6\n1,7,12,21,4,6\n2,7,0,0,0,0\n"
    "2,NA,5,5,4,6\n2,-1,5,5,4,6\n2,-1,9,9,4,6\n",
    "a note of two lines": 'frame,id,x,y,w,h,note\n0,7,10.5,20,4,6,"a,\nb"\n1,7,12,21,4,6,\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_each_form_of_a_table_gives_the_same_track(form, tmp_path):
    (file := tmp_path / "t.csv").write_bytes(SAVED[form].encode())
    found = {name: track.tolist() for name, track in read_tracks(file).items()}
    assert found == {"7": [[0, 10.5, 20, 4, 6], [1, 12, 21, 4, 6]]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,2,3\n", "it has no header, but needs"),
        ("frame,id,x\n0,1,2\n", "the header 'frame,id,x', but needs .* x and y"),
        ("frame,id,x,y\n", "no tracks"),
        ("frame,id,x,y\n0,1,2,3\n1,1,two,3\n", "line 3: 'two' is not a number"),
        ("frame,id,x,y\n0.5,1,2,3\n", "line 2: .* whole frame"),
        ("frame,id,x,y\n0,1,2\n", "line 2: it has too few columns"),
        ("frame,id,x,y\n0,1,2,5,3,5\n", "line 2: it has 6 columns"),
        ("frame;id;x;y\n0;1;1,234;3\n", "'1,234' may be thousands"),
        ("frame;id;x;y\n0;1;1.234;3,5\n", "'1.234' may be thousands"),
        ("1,7,#DIV/0!,17,4,6\n2,7,10,18,4,6\n", "line 1: '#DIV/0!' is not a number"),
        ("frame,id,x,y\n4,a,2,3\n4,A,9,3\n", "'a' is in two places in frame 4"),
        ("1,-1,8,17,4,6,0.9\n", "no row has both an id and a position"),
        ("frame,person,x,y,w,h\n1,7,8,9,4,6\n", "'frame,person,x,y,w,h'.*data.columns"),
        ("ped_id,frame,x,y,w,h\n7,1,8,9,4,6\n", "'ped_id,frame,x,y,w,h'.*data.columns"),
        ("frame,particle,y,x,mass,size\n1,7,8,9,4,6\n", "'frame,particle,y,x,mass,size'"),
        ("# t who x y w h\n1,7,8,9,4,6\n", "the header '# t who x y w h'"),
        ("frame,id,track_id,x,y\n1,1,7,8,9\n", "one column each"),
        (
            "  7.8e+02  1.0e+00  8.4e+00  0.0e+00  3.5e+00  -1.6e+00  0.0e+00  1.7e-01\n",
            "no header.*in pixels",
        ),
        (
            "scorer,D,D,D\nindividuals,a,a,a\nbodyparts,n,n,n\ncoords,x,y,likelihood\n0,1,2,1\n",
            "coords,x,y,likelihood.*a row for each id in each frame",
        ),
        ('frame,id,x,y,note\n0,1,2,3,\n1,1,2,3,"late\n2,1,2,3,\n', "line 3: a quote is not closed"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(text, cause, tmp_path):
    (file := tmp_path / "t.csv").write_text(text)
    with pytest.raises(DemonstrationError, match=f"t.csv: .*{cause}"):
        read_tracks(file)


def test_named_columns_replace_those_that_have_the_usual_names(tmp_path):
    (file := tmp_path / "t.csv").write_text("T,id,person,X (m),X (px),y\n0,1,7,0.1,10.5,20\n")
    columns = {"frame": "t", "id": "person", "x": "X (px)"}
    assert read_tracks(file, columns)["7"][:, :3].tolist() == [[0, 10.5, 20]]
    for wrong in ({"y": "cy"}, {"wdith": "id"}):
        with pytest.raises(DemonstrationError, match="the header 'T,id,person"):
            read_tracks(file, columns | wrong)


def test_a_track_is_known_again_after_small_changes_but_its_neighbour_is_not():
    track = np.array(made.rows(1), float)[:, [0, 2, 3, 4, 5]]
    known, size = {"seen": sketch(track, (96, 128))}, (96, 128)
    same = {"rounded": track.round(), "trimmed": track[9:40], "from 1": track + np.eye(5)[0]}
    others = {"beside": track + 4 * np.eye(5)[2], "later": track + 9 * np.eye(5)[0]}
    assert recognised(same | others, size, known) == dict.fromkeys(same, "seen")
    assert recognised({"resized": track * [1, 2, 2, 2, 2]}, (192, 256), known)


@pytest.mark.parametrize("row", ["1,200.5;1.250", "1.200,5;1,250", "1\xa0200,5;1,25"])
def test_grouped_thousands_are_read_where_the_file_shows_its_decimal_mark(row, tmp_path):
    (file := tmp_path / "t.csv").write_text(f"frame;id;x;y\n0;7;{row}\n", encoding="utf-8")
    assert read_tracks(file)["7"][0, 1:3].tolist() == [1200.5, 1.25]


@settings(max_examples=60)
@given(st.sampled_from([*SAVED.values()]), st.integers(0, 80), st.binary(max_size=4))
def test_any_bytes_give_tracks_or_our_error(tmp_path_factory, text, place, noise):
    file = tmp_path_factory.getbasetemp() / "noisy.csv"
    file.write_bytes(text.encode()[:place] + noise + text.encode()[place + 1 :])
    with suppress(DemonstrationError):
        assert all(track.shape[1] == 5 for track in read_tracks(file).values())


@given(st.lists(st.tuples(st.floats(0, 99), st.floats(0, 99)), min_size=2, max_size=8))
def test_a_still_path_joins_the_ends_by_single_moves_and_has_no_loop(points):
    path = still_path(np.array(points), np.array([10.0, 10.0]))
    assert path[[0, -1], ::-1].tolist() == (np.array(points)[[0, -1]] / 10).astype(int).tolist()
    assert np.abs(np.diff(path, axis=0)).max() <= 1
    assert len(np.unique(path, axis=0)) == len(path) or len(path) == 2


def test_the_route_error_of_lines_whose_distance_is_known():
    line = np.array([[0.0, 0], [100, 0]])
    assert route_error(line, np.add(line, [0, 7])) == pytest.approx(7)
    assert route_error(line, np.array([[0.0, 0], *[[30, 0]] * 50, [100, 0]])) == pytest.approx(0)
    assert route_error(line, line / 2) == pytest.approx(12.5 / 2, rel=0.01)


def recorded(folder, table, scene, is_video=False):
    return Recording(
        "r", made.write_table(folder / "t.csv", table), scene, is_video, LAYOUT
    ).episodes()


def person(episode):
    return int(episode.source.name.split("'")[1])


def test_every_track_is_used_or_counted_with_its_cause(tmp_path):
    stands = [(frame, 31, 20 + frame % 2, 20, 6, 6) for frame in range(9)]
    outside = [(frame, 32, -9, frame, 6, 6) for frame in range(9)]
    leaves = [(frame, 33, 4 * frame, abs(4 * frame - 64) - 12, 6, 6) for frame in range(32)]
    returns = [(frame, 34, 100 - abs(4 * frame - 80), 9, 6, 6) for frame in range(41)]
    hidden = [(frame, 35, 2 * frame, 90, 6, 6) for frame in range(60) if not 15 < frame < 40]
    patchy = [row for row in made.rows() if row[0] % 5]
    table = patchy + stands + outside + leaves + returns + hidden
    found = recorded(tmp_path, table, made.write_picture(tmp_path / "p.png"))
    assert found.tracks == {"used": 23, "moving less than 2 cells": 1, "never in the picture": 1}
    people = {split: [*map(person, part)] for split, part in found.splits.items()}
    assert sorted(people["train"]) == [*range(1, 14), 33, 33, 34, 34, 35, 35]
    assert (people["val"], people["test"]) == ([14, 15], [16, 17, 18, 19, 20])
    random.Random(0).shuffle(table)
    again = recorded(tmp_path, table, tmp_path / "p.png")
    assert {split: [*map(person, part)] for split, part in again.splits.items()} == people


def test_a_photo_is_read_as_a_viewer_shows_it(tmp_path):
    turned, exif = Image.fromarray(np.rot90(made.scene())), Image.Exif()
    exif[0x0112] = 6
    turned.save(tmp_path / "p.png", exif=exif)
    first = recorded(tmp_path, made.rows(), tmp_path / "p.png").splits["train"][0]
    assert np.array_equal(first.picture(0).transpose(1, 2, 0), made.scene())


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return made.write_video(tmp_path_factory.mktemp("video") / "clip.mkv", made.rows())


def first_frame(episode):
    """The frame at which its person is on the route's first point."""
    own = (row for row in made.rows() if row[1] == person(episode))
    return next(row[0] for row in own if np.allclose(row[2:4], episode.route[0], atol=0.01))


def test_no_frame_or_person_is_in_two_splits(video, tmp_path):
    runs = [(60 + frame, 21, 4 + 12 * frame, 8, 6, 6) for frame in range(10)]
    found = recorded(tmp_path, made.rows() + runs, video, is_video=True)
    assert (found.step, found.tracks) == (4, {"used": 20, "too fast for the time step": 1})
    for one, other in combinations(found.splits.values(), 2):
        assert {*map(person, one)}.isdisjoint(map(person, other))
        last = max(first_frame(each) + found.step * each.steps for each in one)
        assert last < min(map(first_frame, other))


def test_a_video_keeps_only_the_frames_at_its_time_step(video):
    assert len(read_video(video, (12, 16), 4).pictures) == (made.APART * 19 + made.WALK) / 4


def test_validation_gets_a_track_where_all_have_more_steps_elsewhere():
    rows = {"a": (9, 0, 0), "b": (0, 2, 9), "c": (0, 3, 4), "d": (0, 0, 1)}
    steps = {name: dict(zip(SHARES, row, strict=True)) for name, row in rows.items()}
    assert by_steps(steps, SHARES) == {"a": "train", "b": "test", "c": "val", "d": "test"}


@pytest.mark.parametrize("has_boxes", [True, False])
def test_a_demonstrator_is_taken_out_and_the_others_stay(video, tmp_path, has_boxes):
    table = [row if has_boxes else (*row[:4], "", "") for row in made.rows()]
    episode = recorded(tmp_path, table, video, is_video=True).splits["train"][6]
    others = 0
    for step in range(episode.steps + 1):
        picture, frame = episode.picture(step).transpose(1, 2, 0), first_frame(episode) + 4 * step
        assert ((picture == made.scene()) | (picture == made.PERSON)).all()
        for _, who, x, y, *_ in (row for row in table if row[0] == frame):
            is_shown = tuple(picture[round(y), x]) == made.PERSON
            others += is_shown
            if who == person(episode):
                assert not is_shown
                assert episode.path[step].tolist() == [y // 8, x // 8]
    assert others > 2 * episode.steps


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"frames": 200}, "has 200 frames, but the tracks in .*t.csv end at frame 283"),
        ({"frames": 570}, "has 570 frames"),
        ({"shrink": 2}, "is 64 pixels wide and 48 high, but the tracks in .*t.csv have x from 9"),
    ],
)
def test_a_video_of_another_length_or_size_is_refused(changes, cause, tmp_path):
    other = made.write_video(tmp_path / "other.avi", made.rows(), codec="mpeg4", **changes)
    with pytest.raises(DemonstrationError, match=f"other.avi {cause}"):
        recorded(tmp_path, made.rows(), other, is_video=True)


def test_tracks_in_other_units_are_refused(video, tmp_path):
    halved = [(frame, who, x / 2, y / 2, 3, 3) for frame, who, x, y, *_ in made.rows()]
    with pytest.raises(DemonstrationError, match="must be in its pixels"):
        recorded(tmp_path, halved, video, is_video=True)


@pytest.mark.parametrize("suffix", ["avi", "mp4"])
@pytest.mark.parametrize("damage", ["cut", "overwritten", "empty"])
def test_a_damaged_video_is_refused(suffix, damage, tmp_path):
    file = made.write_video(tmp_path / f"bad.{suffix}", made.rows(), codec="mpeg4")
    whole, noise = file.read_bytes(), np.random.default_rng(0).bytes(2000)
    middle = len(whole) // 2
    broken = {"cut": whole[:middle], "overwritten": whole[:middle] + noise + whole[middle + 2000 :]}
    file.write_bytes(broken.get(damage, b""))
    with pytest.raises(DemonstrationError, match=f"bad.{suffix}: .*damaged"):
        recorded(tmp_path, made.rows(), file, is_video=True)


def write_ramp(file, codec, times, **options):
    """Frames whose brightness is 8 times their number."""
    with av.open(str(file), "w", options=options) as container:
        stream = container.add_stream(codec, rate=10, width=32, height=32)
        stream.gop_size, stream.pix_fmt = 5, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for time in times:
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 8 * time, np.uint8))
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file


def shown_in(file):
    pictures = read_video(file, (32, 32), 1).pictures
    return [round(pictures[i].mean() / 8) for i in range(len(pictures))]


@pytest.mark.parametrize("codec", ["mpeg4", "mjpeg"])
def test_frames_keep_their_numbers_after_a_dropped_one(codec, tmp_path):
    file = write_ramp(tmp_path / "dropped.avi", codec, [*range(12), *range(13, 30)])
    assert shown_in(file) == [*range(12), 11, *range(13, 30)]


@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
def test_a_video_is_read_as_its_edit_list_trims_it(codec, tmp_path):
    whole = write_ramp(tmp_path / "whole.mp4", codec, range(30)).read_bytes()
    entry = whole.index(b"elst") + 12  # Its duration in milliseconds, and then its start in ticks.
    with av.open(str(tmp_path / "whole.mp4")) as file:
        start = int.from_bytes(whole[entry + 4 : entry + 8]) + int(1.2 / file.streams[0].time_base)
    edit = (800).to_bytes(4) + start.to_bytes(4)
    (tmp_path / "trimmed.mp4").write_bytes(whole[:entry] + edit + whole[entry + 8 :])
    assert shown_in(tmp_path / "trimmed.mp4") == [*range(12, 20)]


@pytest.mark.parametrize("suffix", ["avi", "mp4"])
@pytest.mark.parametrize("kept", [15, 29])
def test_a_video_that_is_cut_off_between_two_frames_is_refused(suffix, kept, tmp_path):
    file = write_ramp(tmp_path / f"cut.{suffix}", "mpeg4", range(30), movflags="faststart")
    with av.open(str(file)) as opened:
        last = [*opened.demux()][kept - 1]
    file.write_bytes(file.read_bytes()[: last.pos + last.size])
    with pytest.raises(DemonstrationError, match=f"damaged: it has {kept} of 30 frames"):
        shown_in(file)
