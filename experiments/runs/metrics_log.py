"""A run's CSV and TensorBoard logs, which a resumed run continues."""

import csv
import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import Logger, TensorBoardLogger

from wayfox.conf import ConfigError
from wayfox.experiments.runs import folder as run_folder
from wayfox.files import write_text


def read_rows(folder: Path) -> list[dict[str, float]]:
    """The figures in each row of a folder's log; none if it has no log."""
    path = folder / run_folder.METRICS
    if not path.is_file():
        return []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            texts = csv.DictReader(file)
            if "step" not in (texts.fieldnames or ["step"]):
                raise ValueError("it has no column named step")
            rows = [{name: _number(text) for name, text in row.items() if text} for row in texts]
        if not all("step" in row for row in rows if row):
            raise ValueError("a row has no step")
    except (ValueError, AttributeError, csv.Error) as error:
        cause = "a row has too many cells" if isinstance(error, AttributeError) else error
        raise ConfigError(
            f"{path}: cannot be read: {cause}. Save it as UTF-8 with commas between the cells and"
            " decimal points, or move it away"
        ) from None
    return [row for row in rows if row]


class MetricsLog(Logger):
    """Keeps the rows, and replaces the file whole at each `write`.

    Lightning's CSV logger deletes the file on resume, and rewrites it in place.

    Args:
        folder: the run folder.
        first_step: the rows that the file holds for earlier steps are kept.
    """

    name = version = ""

    def __init__(self, folder: Path, first_step: int) -> None:
        super().__init__()
        self.folder = folder
        self.rows = [row for row in read_rows(folder) if row["step"] < first_step]

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Add a row."""
        self.rows.append({"step": step or 0, **metrics})

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are in `config.yaml`."""

    def write(self) -> None:
        """Write all rows."""
        names = sorted({name for row in self.rows for name in row} - {"step"})
        text = io.StringIO()
        writer = csv.DictWriter(text, ["step", *names], lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        write_text(self.folder / run_folder.METRICS, text.getvalue())


class BoardLog(TensorBoardLogger):
    """One file of events for training and test. It hides earlier files from `first_step` on."""

    def __init__(self, folder: Path, first_step: int) -> None:
        super().__init__(folder, "", "", default_hp_metric=False, purge_step=first_step)

    def finalize(self, status: str) -> None:
        """Lightning calls this after each stage, and would begin a new file for the next."""

    def close(self) -> None:
        """End the file. A full disk has been reported by now, where the logs were flushed."""
        with suppress(OSError):
            super().finalize("finished")


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)
