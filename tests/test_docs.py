"""The manual says what the code does."""

import re
import tomllib
from importlib import import_module
from typing import get_args, get_origin

import pytest
from pydantic import BaseModel
from typer.main import get_command

import scoreline
from scoreline.cli.main import app
from scoreline.core import limits
from scoreline.core.params import load_params, read_yaml
from scoreline.core.schema import Entry, Params, Related, Search, Source
from scoreline.kinds.kind import BROUGHT_IN, KINDS, kind_module
from scoreline.scoring import server
from scoreline.scoring.sql import writer
from scoreline.statistics.metrics import METRICS
from tests.scoring.make_fixtures import FOLDER
from tests.support import ROOT, synthetic_table

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL]
COMMANDS = get_command(app).commands
# The reference lists these keys once, under the section that they extend.
INHERITED = {Related: Source, Search: Entry}


def section(title, page="reference.md"):
    """The text under a heading, as far as the next of the same rank."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    marks, rest = re.search(rf"^(#+) {title}\n(.*)", text, re.M | re.S).groups()
    return re.split(rf"^#{{1,{len(marks)}}} ", rest, flags=re.M)[0]


def quoted(text):
    return re.findall("`(.*?)`", text)


def rows(text):
    """The cells of each table row that starts with a name."""
    return [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("| `")]


def first_column(text):
    return {name for cells in rows(text) for name in quoted(cells[0])}


def keys_under(annotation, key=""):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        inherited = INHERITED.get(annotation, BaseModel)
        for name, field in annotation.model_fields.items():
            if inherited is BaseModel or name not in inherited.model_fields:
                inner = f"{key}.{field.alias or name}".lstrip(".")
                yield from list(keys_under(field.annotation, inner)) or [inner]
    elif get_origin(annotation) is dict:
        yield from keys_under(get_args(annotation)[1], f"{key}.*")
    elif type(None) in get_args(annotation) and len(get_args(annotation)) == 2:
        yield from keys_under(get_args(annotation)[0], key)


def options_of(command):
    names = {name for one in COMMANDS[command].params for name in one.opts}
    return {name for name in names if name.startswith("--")}


def test_the_reference_lists_every_key_and_no_other():
    keys = set(keys_under(Params))
    mappings = {key.partition(".*")[0] for key in keys if ".*" in key}
    assert first_column(section("Keys")) - mappings == keys


def test_the_reference_lists_every_kind_and_metric():
    assert first_column(section("Kinds")) == {*KINDS, *BROUGHT_IN}
    assert first_column(section("Metrics")) == set(METRICS)


@pytest.mark.parametrize(
    ("kind", "module"),
    [
        ("scorecard", "scoreline.kinds.scorecard.settings"),
        ("mlp", "scoreline.kinds.mlp.fit"),
        ("glassbox", kind_module("glassbox")),
        ("kernel", kind_module("kernel")),
    ],
)
def test_the_reference_lists_the_params_that_a_kind_defines_itself(kind, module):
    (text,) = [text for name, text in rows(section("Kinds")) if quoted(name) == [kind]]
    (settings,) = [
        one for name, one in vars(import_module(module)).items() if name.endswith("Settings")
    ]
    fields = settings.model_fields
    assert set(fields) <= set(quoted(text))
    for name, default in re.findall(r"`(\w+)` \(([\d.]+)\)", text):
        assert fields[name].default == float(default)


def test_the_reference_lists_lightgbms_params():
    from scoreline.kinds.lightgbm_shared import _ALLOWED

    table = [line for line in section("LightGBM's params").splitlines() if line.startswith("|")]
    assert set(quoted(" ".join(table))) == set(_ALLOWED.split())


def test_the_reference_lists_every_command_with_its_options():
    text = section("Commands")
    reading = quoted(text.partition("The reading options are")[2].partition(".")[0])
    listed = {
        quoted(usage)[0].split()[0]: {*quoted(options), *reading * ("reading" in options)}
        for usage, _, options in rows(text)
    }
    assert listed == {name: options_of(name) for name in COMMANDS}


def test_the_reference_lists_every_scored_column():
    rows = synthetic_table(seed=5).head(3)
    found = set()
    for name in ("binary-scorecard", "multiclass-logistic", "regression-linear"):
        model = scoreline.load(FOLDER / f"{name}.zip")
        found |= set(model.score(rows, reasons=True)) - set(model.file.ids)
    found = {re.sub("^probability_.+", "probability_<class>", name) for name in found}
    # No stored model has a policy, and only a file's rows are numbered.
    others = {"cut_off", "<table>_rows", "row", "decision", "rule", "code_1", "code_4"}
    others |= {"probability_within_<n>", "expected_loss", "lifetime_loss"}
    assert first_column(section("Scored columns")) == found - {"reason_2", "reason_3"} | others


def test_the_reference_lists_every_limit():
    sizes = [
        f"{value // 2**30} GB" if "BYTES" in name else f"{value:,}"
        for name, value in vars(limits).items()
        if name.isupper()
    ]
    sizes.append(
        f"{server.MOST_BYTES // 2**20} MB, {server.MOST_ROWS:,} rows and "
        f"{server.MOST_RELATED_ROWS:,} related rows"
    )
    in_sql = "DuckDB {duckdb:,}, PostgreSQL {postgres:,}, SQLite {sqlite:,}"
    sizes += [in_sql.format(**writer.MOST_PARTS), in_sql.format(**writer.MOST_COLUMNS)]
    assert sorted(re.findall(r"\| ([^|]*\d[^|]*) \|$", section("Limits"), re.M)) == sorted(sizes)


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    titles = re.findall(r"^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
    assert page == README or f"({page.relative_to(ROOT)})" in README.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_use_real_options_and_keys(page, tmp_path):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    for command, rest in re.findall(r"^(?:\$ )?scoreline (\w+) (.*-.*)", text, re.M):
        if options := set(re.findall(r" (--[a-z-]+)", f" {rest}")):
            assert options <= options_of(command), rest
    study = read_yaml(ROOT / "params.yaml")
    for block in re.findall(r"```yaml\n((?!stages).*?)```", text, re.S):
        (tmp_path / "block.yaml").write_text(block, encoding="utf-8")
        given = read_yaml(tmp_path / "block.yaml")
        Params.model_validate(study | {name: study.get(name, {}) | given[name] for name in given})


def test_the_code_names_only_pages_that_exist():
    files = [ROOT / "params.yaml", *ROOT.glob("examples/*/*.yaml"), *ROOT.glob("scoreline/**/*.py")]
    texts = " ".join(file.read_text(encoding="utf-8") for file in files)
    assert set(re.findall(r"docs/([\w-]+\.md)", texts)) <= {page.name for page in MANUAL}


def test_the_architecture_page_has_the_folders_in_import_order_and_real_files():
    text = section("Architecture", "architecture.md")
    linter = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    folders = [quoted(cells[0])[0].rstrip("/") for cells in rows(text)]
    assert folders == linter["contracts"][0]["layers"][::-1]
    named = re.findall(r"`(\w+/[\w/]+\.py)`", text)
    assert named and [name for name in named if not (ROOT / "scoreline" / name).exists()] == []


def test_the_default_study_runs_every_binary_kind_under_its_name():
    params = load_params(ROOT / "params.yaml")
    kinds = set(KINDS) - {"linear", "polynomial", "words"}
    assert {name: entry.kind for name, entry in params.models.items()} == {k: k for k in kinds}
    assert params.tune
