"""Read tracks from a table with named columns, a MOTChallenge file or a Stanford Drone file."""

import csv
import re
from array import array
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, islice, product
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from wayfox.datamodules.episodes import naming

Track = NDArray[np.float64]
"""`[N, 5]` by time: the frame, x, y, width and height. NaN is unknown, and inf is out of view."""

_SEPARATORS, _TITLE_LINES, _LAST_FRAME = ",;\t| ", 20, 10**8
_BLANK = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-")
_MOT = ["frame", "id", "left", "top", "width", "height", "conf"]
_DRONE = ["id", "left", "top", "right", "bottom", "frame", "lost"]
_BOXES = (["x", "y", "width", "height"], ["x", "y"], _MOT[2:6], _DRONE[1:], _DRONE[1:5])
_SYNONYMS = {"id": "track|track(er)?id", "frame": "frame(id|index)", "width": "w", "height": "h"}
_SYNONYMS |= {"left": "xmin|x1", "top": "ymin|y1", "right": "xmax|x2", "bottom": "ymax|y2"}
_SYNONYMS |= {"x": "xcenter|centerx", "y": "ycenter|centery"}
_UNCLEAR = re.compile(r"-?[1-9][.,]\d{3}")  # No picture is 10,000 pixels wide.
_HEADER = re.compile(r"\w\W*[,;\t|]\W*\w|^\W*(\w\S* +){3}\w")  # Two cells, or four words.
_NEEDS = "one column each named frame, id, x and y, in pixels, and a row for each id in each frame"
_NO_HEADER = f". With no header it is read as MOTChallenge or Stanford Drone; others need {_NEEDS}"
_HOW = "Name other columns as in 'data.columns={frame: t, id: person, x: cx, y: cy}'"


def read_tracks(path: Path, columns: Mapping[str, object] = {}) -> dict[str, Track]:
    """Each id's track. `columns` is `data.columns`. An error names the file, line and cause."""
    rows: dict[str, array[float]] = defaultdict(lambda: array("d"))
    marks: dict[tuple[str, bool], str] = {}
    with naming(path), path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        head = list(islice(file, _TITLE_LINES))
        skipped, separator, names, box = _layout(head, columns)
        lines = csv.reader(chain(head[skipped:], file), delimiter=separator, skipinitialspace=True)
        places = {name: names.index(name) for name in ("frame", *box)}
        line, has_header = skipped + 1, names is not _MOT and names is not _DRONE
        hint = "" if has_header else _NO_HEADER
        try:
            for cells in lines:
                if re.search(rf"\n(.*?[{separator}]){{3}}", text := "".join(cells)):
                    raise ValueError("a quote is not closed, and takes in the rows below")
                if has_header and "".join(cells[len(names) :]).strip():
                    raise ValueError(f"it has {len(cells)} columns, and the header {len(names)}")
                if text.strip() and (who := _id(cells[names.index("id")])):
                    rows[who].extend(_row({n: _number(cells[i], marks) for n, i in places.items()}))
                line = skipped + lines.line_num + 1
        except (csv.Error, IndexError, ValueError) as error:
            cause = "it has too few columns" if isinstance(error, IndexError) else error
            raise ValueError(f"line {line}: {cause}{hint}") from None
        for (mark, is_clear), text in marks.items():
            if not is_clear and [each for each, clear in marks if clear] != [mark]:
                raise ValueError(f"{text!r} may be thousands or a fraction; group no thousands")
        is_mot = "conf" in box or names is _MOT
        first = int(is_mot and all(0 not in row[::5] for row in rows.values()))
        tracks = {who: _in_order(who, np.reshape(row, (-1, 5)), first) for who, row in rows.items()}
        if not any(map(len, tracks.values())):
            raise ValueError(f"it holds no tracks: no row has both an id and a position{hint}")
        return tracks


def _layout(head: list[str], named: Mapping[str, object]) -> tuple[int, str, list[str], list[str]]:
    """The lines before the first row, the separator, the columns' names, and those of the box."""
    given, rows = {str(own).strip().lower(): name for name, own in named.items()}, []
    for (place, line), separator in product(enumerate(head), _SEPARATORS):
        text = line[:9999].strip("# \n")  # NumPy writes its header as a comment.
        (cells,) = csv.reader([text], delimiter=separator, skipinitialspace=True)
        names = [given.get(each.strip().lower()) or _name(each, named) for each in cells]
        is_mot = "bb" in line.lower() or "z" in names  # Its x, y and z are not in the picture.
        for box in (_MOT[2:], *_BOXES) if is_mot else _BOXES:
            if {*named} <= (used := {"frame", "id", *box}) and {*map(names.count, used)} == {1}:
                return place + 1, separator, names, box
        if sum(bool(re.fullmatch(r"-?\d[\d.,eE+-]*", each.strip())) for each in cells) >= 3:
            rows.append((place, separator, cells))
    place, separator, cells = rows[0] if rows else (1, ",", [])
    above = " / ".join(line.strip()[:200] for line in head[:place] if _HEADER.search(line[:999]))
    if above or named or len(cells) < 6:
        found = f"the header {above!r}" if above else "no header"
        raise ValueError(f"it has {found}, but needs UTF-8 text with {_NEEDS}. {_HOW}")
    if cells[9:] and _id(cells[9])[:1].isalpha():
        return place, separator, _DRONE, _DRONE[1:]
    return place, separator, _MOT, _MOT[2 : len(cells)]


def _name(cell: str, taken: Mapping[str, object]) -> str:
    name = re.sub(r"[(\[].*|^bb_|[\W_]", "", normalize("NFKC", cell).strip().lower())
    name = next((each for each, others in _SYNONYMS.items() if re.fullmatch(others, name)), name)
    return "" if name in taken else name


def _id(cell: str) -> str:
    """Empty for a detection that belongs to no track."""
    name = normalize("NFKC", cell).strip().casefold()
    if re.fullmatch(r"-?\d+[.,](0+|\d+e\+\d\d)", name):
        name = f"{float(name.replace(',', '.')):.0f}"
    return "" if name in (*_BLANK, "-1") else name


def _number(text: str, marks: dict[tuple[str, bool], str]) -> float:
    """`marks` gets its decimal mark, and whether that is clearly no mark of thousands."""
    if (digits := "".join(text.split())).lower() in _BLANK:
        return np.nan
    mark, other = ",." if digits.rfind(",") > digits.rfind(".") else ".,"
    if mark in digits:
        marks[mark, not _UNCLEAR.fullmatch(digits)] = digits
    try:
        return float(digits.replace(other, "").replace(mark, "."))
    except ValueError:
        raise ValueError(f"{text.strip()!r} is not a number") from None


def _row(given: dict[str, float]) -> tuple[float, ...]:
    """A `Track`'s row, from the frame and one of `_BOXES`."""
    frame, x, y, width, height, *_ = (*given.values(), np.nan, np.nan)
    if not 0 <= frame <= _LAST_FRAME or frame % 1:
        raise ValueError(f"it needs a whole frame from 0 to {_LAST_FRAME:,}")
    if given.get("conf") == 0 or (x in (0, -1) and x == y == width == height):
        x, width, height = np.nan, 0, 0
    elif "right" in given:
        x, y, width, height = (x + width) / 2, (y + height) / 2, width - x, height - y
    elif "left" in given:
        x, y = x + width / 2, y + height / 2
    if width < 0 or height < 0:
        raise ValueError("its width or height is negative")
    return frame, np.inf if given.get("lost") == 1 else x, y, width, height


def _in_order(name: str, rows: Track, first_frame: int) -> Track:
    """A row with no position is a gap, and a repeated one counts once."""
    rows = rows[~np.isnan(rows[:, 1:3]).any(axis=1)]
    rows = rows[np.lexsort(rows.T[::-1])]
    repeats = np.flatnonzero(np.diff(rows[:, 0]) == 0)
    for i in repeats[(rows[repeats, 1:3] != rows[repeats + 1, 1:3]).any(axis=1)]:
        raise ValueError(f"the id {name!r} is in two places in frame {rows[i, 0]:.0f}")
    rows[:, 0] -= first_frame
    return np.delete(rows, repeats, axis=0)
