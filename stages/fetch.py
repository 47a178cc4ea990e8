"""Copy or download the source's bytes into the study."""

from scoreline.core import paths
from scoreline.core.errors import run
from scoreline.core.params import load_params
from scoreline.reading.fetch import fetch


def main() -> None:
    fetch(load_params().source, paths.SOURCE)


if __name__ == "__main__":
    run(main)
