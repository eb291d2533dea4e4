import subprocess
import sys
from pathlib import Path

import pytest

from wayfox import networks
from wayfox.lightning_modules import NapModule, migrations
from wayfox.lightning_modules.hyperparameters import rebuild
from wayfox.lightning_modules.migrations import CLASS, NUMBER
from wayfox.networks.arguments import REBUILDABLE

RELEASED = """
ActorCritic Advection AdvectionActions ConvActions ConvCosts Encoder EndpointFinder EnvMaker
ExactReachability Forecast ForecastPolicy OnlineRNet Optimization PlanningPolicy PpoSettings
ReactivePolicy Rendered ResNetActions ResNetCosts ScaleFree Shaping Stages StreamingCost TileRNet
WinsOn fenchel_young_loss hamming_loss
"""


def stored():
    return dict(NapModule(networks.PlanningPolicy(networks.ConvCosts(6, hidden=8), 6)).hparams)


def test_each_stored_name_means_one_class_and_none_is_lost():
    assert networks.ResNetCosts in REBUILDABLE
    names = [each.__name__ for each in REBUILDABLE]
    assert len(names) == len(set(names))
    assert set(RELEASED.split()) - set(names) == set()


def test_a_checkpoint_holds_no_path_of_a_module():
    assert stored()["model"]["network"][CLASS] == "ConvCosts"
    assert "wayfox." not in str(stored())


def test_a_resnet_is_found_before_anything_has_imported_it():
    code = "from wayfox.lightning_modules.hyperparameters import rebuild;"
    code += "print(type(rebuild({'wayfox_class': 'ResNetActions'}, 'model')).__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "ResNetActions\n"


def test_a_row_changes_an_old_checkpoint_and_no_other(monkeypatch):
    rows = {
        "Convolved": lambda given: {CLASS: "ConvCosts", "horizon": given["steps"], "hidden": 4},
        "NapModule": lambda given: {"model": given["policy"]},
    }
    monkeypatch.setitem(migrations.CHANGES, 1, rows)
    network = {CLASS: "wayfox.gone:Convolved", "steps": 3}
    old = NapModule(policy={CLASS: "wayfox.gone:PlanningPolicy", "network": network, "horizon": 3})
    assert old.hparams["model"]["network"].items() >= {"horizon": 3, "hidden": 4}.items()
    assert NapModule(**stored()).hparams == stored()


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match=r"format 99.*upgrade Wayfox"):
        NapModule(**stored() | {NUMBER: 99})


def test_an_environments_id_imports_nothing(tmp_path, monkeypatch):
    Path(tmp_path, "trap.py").write_text("raise SystemExit('it was imported')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match="trap:Game-v0 is not part of Wayfox"):
        rebuild({CLASS: "EnvMaker", "id": "trap:Game-v0"}, "make_env")()
