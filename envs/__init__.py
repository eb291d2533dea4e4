"""Jewel Hunt, its levels and its expert. Importing this registers all `wayfox/` environments."""

import gymnasium

from wayfox.envs.errors import LevelError
from wayfox.envs.jewel_hunt.game import JewelHunt
from wayfox.envs.jewel_hunt.level import Level, expert_path
from wayfox.envs.jewel_hunt.level_file import read_levels, write_levels
from wayfox.envs.jewel_hunt.trajectories import generate_splits
from wayfox.envs.worlds import WORLDS

__all__ = [
    "WORLDS",
    "JewelHunt",
    "Level",
    "LevelError",
    "expert_path",
    "generate_splits",
    "read_levels",
    "write_levels",
]

gymnasium.register("wayfox/JewelHunt-v0", "wayfox.envs:JewelHunt")
for _name in ("FourRooms", "KeyDoor"):
    for _size in (7, 11):
        gymnasium.register(
            f"wayfox/{_name}-{_size}x{_size}-v0",
            f"wayfox.envs.rooms:{_name}",
            kwargs={"size": _size},
            disable_env_checker=True,  # Its wrapper would take a tenth of each step.
        )
for _name, _noise in (("DoorKey-8x8", {"sensor": 0.1}), ("KeyCorridorS3R2", {"screen": 1})):
    gymnasium.register(
        f"wayfox/Noisy{_name}-v0",
        "wayfox.envs.noisy:noisy_view",
        vector_entry_point="wayfox.envs.noisy:NoisyViews",
        kwargs={"task": f"MiniGrid-{_name}-v0", **_noise},
    )
gymnasium.register("wayfox/MontezumaRevenge-v0", "wayfox.envs.suites:montezuma")
gymnasium.register(
    "wayfox/MontezumaRevenge-42x42-v0", "wayfox.envs.suites:montezuma", kwargs={"half_size": True}
)
gymnasium.register("wayfox/FetchPush-v0", "wayfox.envs.suites:fetch_push")
gymnasium.register("wayfox/MyWayHome-v0", "wayfox.envs.suites:my_way_home")
gymnasium.register(
    "wayfox/MyWayHome-30x40-v0",
    "wayfox.envs.suites:my_way_home",
    kwargs={"small_screen": True, "half_size": True},
)
gymnasium.register("wayfox/ProcgenMaze-v0", "wayfox.envs.procgen:Maze")
gymnasium.register("wayfox/ProcgenLeaper-v0", "wayfox.envs.procgen:Leaper")
gymnasium.register("wayfox/Currents-v0", "wayfox.envs.worlds.currents:Currents")
gymnasium.register("wayfox/Boxoban-v0", "wayfox.envs.boxoban:Boxoban")
