"""Train and test PPO or SPRL without a run folder, whose report takes longer than these runs."""

import warnings

import torch
from pytorch_lightning import Trainer

from wayfox.conf import load_config
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.tasks import task_of

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
QUIET |= {"accelerator": "cpu", "enable_model_summary": False}


def trained(keys):
    """The module, whose `results` hold the test's figures."""
    config = load_config(keys.split())
    recipe, task = recipe_of(config), task_of(config)
    torch.manual_seed(config.seed)
    module = recipe.module(task, trains=True)
    with warnings.catch_warnings(action="ignore"):
        trainer = Trainer(max_steps=config.trainer["max_steps"], **QUIET)
        trainer.fit(module)
        trainer.test(module, recipe.data(task, trains=False), verbose=False)
    return module
