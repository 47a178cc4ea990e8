"""The manual says what the code does."""

import re

import pytest
from pydantic import BaseModel

from scoreline.core import limits
from scoreline.core.params import load_params
from scoreline.core.schema import Entry, Params, Search
from scoreline.kinds.kind import BROUGHT_IN, KINDS
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def keys_of(schema, prefix=""):
    for name, field in schema.model_fields.items():
        key = prefix + (field.alias or name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from keys_of(field.annotation, f"{key}.")
        elif key not in ("models", "tune"):
            yield key


def test_the_params_page_lists_every_key_and_kind_and_no_other():
    first_cells = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/params.md").read_text(), re.M)
    listed = {word for cell in first_cells for word in re.findall("`(.*?)`", cell)}
    searching = {f"tune.*.{key}" for key in Search.model_fields if key not in Entry.model_fields}
    assert listed == {
        *keys_of(Params),
        *keys_of(Entry, "models.*."),
        *searching,
        *KINDS,
        *BROUGHT_IN,
    }


def test_the_limits_page_has_every_limit():
    page = (ROOT / "docs/limits.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper():
            assert (f"{value // 2**30} GB" if "BYTES" in name else f"{value:,} |") in page, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()


def test_the_default_study_runs_every_binary_kind_under_its_name():
    params = load_params(ROOT / "params.yaml")
    kinds = set(KINDS) - {"linear", "polynomial", "words"}
    assert {name: entry.kind for name, entry in params.models.items()} == {k: k for k in kinds}
    assert params.tune
