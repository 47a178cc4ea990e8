import shutil

import pytest

from tests.report.studies import BUILDERS


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """`reported(name)` is one of the studies in studies.py, run through to its report."""
    built = {}

    def study(name):
        if name not in built:
            built[name] = BUILDERS[name](tmp_path_factory.mktemp(name)).run("report")
        return built[name]

    return study


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH to open the page in")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        yield opened
        opened.close()
