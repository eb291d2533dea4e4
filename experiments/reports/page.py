"""`report.html`: results, learning curves and a method's own sections, in one offline file."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from PIL import Image

from wayfox.conf import Config, ConfigError
from wayfox.conf.storing import to_yaml
from wayfox.experiments.reports import animation, plots
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs import results
from wayfox.experiments.runs.metrics_log import read_rows
from wayfox.files import write_text
from wayfox.lightning_modules.metric_names import metric


@dataclass(frozen=True)
class Animation:
    """Sheets that are drawn on demand, under the caption `title: outcome detail`."""

    title: str
    outcome: str
    detail: str
    sheets: Iterable[Image.Image]
    step_ms: int = animation.STEP_MS

    def drawn(self, renders: bool) -> tuple[bytes | None, str]:
        """The GIF and the detail. An episode that was played is drawn only if the run `renders`."""
        try:
            is_shown = renders or not self.outcome
            return animation.gif(self.sheets, self.step_ms) if is_shown else None, self.detail
        except Exception as error:  # A missing display must not cost a run its results.
            return None, f"{self.detail}; it could not be drawn: {error}"


@dataclass(frozen=True)
class Section:
    """A heading, a note in plain text, a PNG and animations. All but the heading are optional.

    One that `leads` stands above the learning curves.
    """

    title: str
    note: str = ""
    png: bytes | None = None
    animations: Sequence[Animation] = ()
    leads: bool = False


def curves_of(run: Path) -> Section:
    """The learning curves of a training run. A log that cannot be read costs only these."""
    try:
        curves = plots.learning_curves(read_rows(run))
    except ConfigError as error:
        return Section("Learning curves", str(error))
    return Section("Learning curves", "" if curves else "The run has logged no metrics.", curves)


def write_report(
    folder: Path,
    measured: Any,
    sections: Sequence[Section],
    config: Config,
    trained: Config,
    sizes: Any,
) -> None:
    """The `measured` results of a test under `config`, and on any levels of these `sizes`."""
    name, test = results.headline(measured), measured["test"]
    headline = metric(name).headline or "scores {value:.3f} on {name}"

    template = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    html = environment.from_string(template).render(
        measured=measured,
        headline=headline.format(name=name, value=test[name], levels=test.get("levels", 0)),
        table=results.table(measured),
        meanings={each: metric(each).meaning for each in test if metric(each).better},
        verdict=results.verdict(measured),
        is_good=results.beats_random(measured) and "warnings" not in measured,
        advice=measured.get("advice", []),
        notes=results.notes(measured),
        sizes=sorted(sizes),
        task=config,
        config_text=to_yaml(trained),
        sections=sorted(sections, key=lambda each: not each.leads),
    )
    write_text(folder / run_folder.REPORT, html)
