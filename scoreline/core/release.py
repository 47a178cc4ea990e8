"""The library's version and folder."""

from pathlib import Path

VERSION = "0.3.0"
LIBRARY = Path(__file__).parents[1]
