"""Four rooms and key-and-door: the environments, and their rules for exact distances."""

from wayfox.envs.rooms.games import FourRooms, KeyDoor

__all__ = ["FourRooms", "KeyDoor"]
