"""Small worlds that each move in another way. Importing this registers them with Gymnasium."""

import gymnasium

from wayfox.envs.worlds.world import World

__all__ = ["WORLDS", "World"]

WORLDS = ("Traffic", "Bounce", "Meadow", "Gates", "Reef")
"""Each is registered as `wayfox/NAME-v0`."""

for _name in WORLDS:
    gymnasium.register(
        f"wayfox/{_name}-v0",
        f"wayfox.envs.worlds.{_name.lower()}:{_name}",
        disable_env_checker=True,
    )
