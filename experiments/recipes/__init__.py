"""One recipe for each method. No other part of a run asks which method it is."""

from typing import cast

from wayfox.conf import Config
from wayfox.experiments import components
from wayfox.experiments.controls import Control
from wayfox.experiments.recipes.imitation import ImitationRecipe
from wayfox.experiments.recipes.recipe import Recipe
from wayfox.experiments.reports.page import Section

__all__ = ["Control", "ImitationRecipe", "Recipe", "Section"]

RECIPES = {
    "nap": "wayfox.experiments.recipes.nap:Nap",
    "nap_forecast": "wayfox.experiments.recipes.nap_forecast:NapForecast",
    "nap_play": "wayfox.experiments.recipes.nap_play:NapPlay",
    "nap_tracks": "wayfox.experiments.recipes.nap_tracks:NapTracks",
    "rules": "wayfox.experiments.recipes.rules:Rules",
    "baseline": "wayfox.experiments.recipes.baseline:Baseline",
    "rnet": "wayfox.experiments.recipes.rnet:RNet",
    "ppo": "wayfox.experiments.recipes.ppo:Ppo",
    "sprl": "wayfox.experiments.recipes.sprl:Sprl",
}


def recipe_of(config: Config) -> Recipe:
    """The recipe that `method` names, by a short name or as `module:Name`."""
    return cast(
        Recipe, components.construct("method", config.method, config.method_kwargs, RECIPES, Recipe)
    )
