"""The library's version and folder."""

from pathlib import Path

VERSION = "0.2.0"
LIBRARY = Path(__file__).parents[1]
