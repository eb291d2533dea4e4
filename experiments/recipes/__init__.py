"""One recipe for each method. No other part of a run asks which method it is."""

from wayfox.conf import Config
from wayfox.experiments import components
from wayfox.experiments.controls import Control
from wayfox.experiments.recipes.imitation import ImitationRecipe
from wayfox.experiments.recipes.recipe import Recipe
from wayfox.experiments.reports.page import Section

__all__ = ["Control", "ImitationRecipe", "Recipe", "Section"]

RECIPES = {
    "nap": "wayfox.experiments.recipes.nap:Nap",
    "nap_forecast": "wayfox.experiments.recipes.nap:NapForecast",
    "nap_tracks": "wayfox.experiments.recipes.nap:NapTracks",
    "baseline": "wayfox.experiments.recipes.imitation:Baseline",
    "nap_play": "wayfox.experiments.recipes.playing:NapPlay",
    "rules": "wayfox.experiments.recipes.playing:Rules",
    "rnet": "wayfox.experiments.recipes.rl:RNet",
    "ppo": "wayfox.experiments.recipes.rl:Ppo",
    "sprl": "wayfox.experiments.recipes.rl:Sprl",
}


def recipe_of(config: Config) -> Recipe:
    """The recipe that `method` names, by a short name or as `module:Name`."""
    return components.construct("method", config.method, config.method_kwargs, RECIPES, Recipe)
