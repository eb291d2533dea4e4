"""Learning to act with a shortest path inside."""

from pathlib import Path as _Path

__version__ = "0.3.0"

# A wheel holds the packages inside this folder. A checkout holds them beside it.
if not (_Path(__file__).parent / "solvers").is_dir():
    __path__.append(str(_Path(__file__).parent.parent))
