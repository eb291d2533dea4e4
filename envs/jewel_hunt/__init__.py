"""Jewel Hunt: its rules, levels, pictures and expert."""

from wayfox.envs.jewel_hunt.game import JewelHunt, Observation

__all__ = ["JewelHunt", "Observation"]
