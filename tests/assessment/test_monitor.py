import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from scoreline.assessment import monitored_rows
from scoreline.assessment.monitor import Monitor
from scoreline.cli.model_commands import monitor
from scoreline.core.errors import UserError
from scoreline.core.schema import Source
from scoreline.model.file import ModelFile
from scoreline.report.monitor_page import monitor_file, render_monitor, summary_lines
from tests.support import Study, study_params, synthetic_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        task: Study.synthetic(tmp_path_factory.mktemp(task), task, 5000).run("decide").model_path
        for task in ("binary", "regression", "multiclass")
    }


@pytest.fixture
def watch(models, tmp_path):
    def watch(table, task="binary", model=None, **options):
        table.to_csv(tmp_path / "new.csv", index=False)
        return monitor_file(
            model or models[task], Source(path=str(tmp_path / "new.csv")), **options
        )

    return watch


def fresh(task="binary", rows=3000):
    return synthetic_table(task, rows, seed=9)


def failed(result):
    return {name: c.sentence for name, c in result.checks.items() if c.status == "fail"}


@pytest.mark.parametrize("task", ["binary", "regression", "multiclass"])
def test_quiet_on_held_out_samples(models, tmp_path, task):
    fresh(task, 40_000).to_parquet(tmp_path / "new.parquet")
    file, random = ModelFile.open(models[task]), np.random.default_rng(0)
    pool = monitored_rows.read_watched(file, Source(path=str(tmp_path / "new.parquet")), None, None)
    for size in [1, 2, 5, 20, *[100] * 60, *[5000] * 8]:
        rows = random.choice(pool.rows, size, replace=False)
        sample = replace(pool, frame=pool.frame.iloc[rows], cases=pool.cases.take(rows))
        assert failed(Monitor(file, sample).run("", "")) == {}


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({"income": lambda t: t.income * 1.5}, "stability.inputs"),
        ({"debt": lambda t: t.debt + 0.2}, "stability.score"),
        ({"debt": lambda t: t.debt + 0.2}, "stability.approval"),
        ({"debt": lambda t: t.debt.where(t.index % 5 > 0)}, "stability.blanks"),
        ({"region": lambda t: t.region.where(t.index % 10 > 0, "West")}, "stability.unseen"),
    ],
)
def test_planted_drift_alerts_without_outcomes(watch, change, check):
    result = watch(fresh().drop(columns=["y", "sex"]).assign(**change))
    assert result.alert
    assert check in failed(result)
    assert result.quality is None


def test_a_large_drift_shows_in_100_rows(watch):
    assert (
        "income" in failed(watch(fresh(rows=100).eval("income = income * 2")))["stability.inputs"]
    )


@pytest.mark.parametrize("task", ["binary", "regression", "multiclass"])
def test_outcomes_that_no_longer_follow_the_inputs(watch, task):
    table = fresh(task)
    found = failed(watch(table.assign(y=table.y.to_numpy()[::-1]), task))
    assert "quality.decay" in found
    assert not any(name.startswith("stability") for name in found)


def test_blank_and_unfinished_outcomes_are_counted_and_left_out(watch):
    table = fresh().astype({"y": object})
    table.loc[:499, "y"], table.loc[500:999, "y"] = None, "open"
    result = watch(table)
    assert (result.rows, result.rows_with_outcome, result.alert) == (3000, 2000, False)
    assert result.checks["outcomes.known"].status == "watch"
    assert result.notes == [
        "500 rows have a blank y.",
        "500 rows have a y that is not a final outcome: open.",
    ]
    assert watch(table.assign(y=None)).calibration is None


@pytest.mark.parametrize("task", ["binary", "regression", "multiclass"])
@pytest.mark.parametrize("rows", [1, 50])
def test_a_few_rows_with_shuffled_outcomes_do_not_look_sound(watch, task, rows):
    table = fresh(task, rows)
    result = watch(table.assign(y=table.y.to_numpy()[::-1]), task)
    assert "pass" not in (result.status, result.checks["quality.decay"].status)
    assert f"{result.counts['not_judged']} not judged" in " ".join(summary_lines(result))
    assert "relied on? Yes" not in render_monitor(result)


def test_an_input_in_another_unit_alerts_on_a_handful_of_rows(watch):
    table = fresh(rows=8).drop(columns="y")
    assert not watch(table).alert
    result = watch(table.eval("income = income / 1000"))
    assert "income is far outside" in failed(result)["stability.range"]
    assert result.checks["stability.range"].parts == {"income": "fail"}


def test_a_large_sound_file_looks_sound_and_names_its_model(watch, models):
    page = render_monitor(watch(fresh(rows=12_000)))
    assert "relied on? Yes." in page
    assert ModelFile.open(models["binary"]).short_hash in page


@pytest.mark.parametrize("labels", [{1: "Default", 0: "Paid"}, {1: "Default", 0: "0"}])
def test_outcomes_under_other_labels_are_an_error_that_names_them(watch, labels):
    table = fresh(rows=200)
    with pytest.raises(UserError, match="knows the outcomes 0, 1, but found Default"):
        watch(table.assign(y=table.y.map(labels)))


@pytest.fixture(scope="module")
def applicants(models, tmp_path_factory):
    path, file = tmp_path_factory.mktemp("pool") / "new.parquet", ModelFile.open(models["binary"])
    fresh(rows=60_000).to_parquet(path)
    return file, monitored_rows.read_watched(file, Source(path=str(path)), None, None)


def in_use(file, pool, seed, keeps_declined, overrides=0.0, shuffled=0.0):
    """A monitor of 6,000 applicants, of whom the declined have no outcome."""
    random = np.random.default_rng(seed)
    rows = random.choice(pool.rows, 6000, replace=False)
    booked = ~pool.cases.flagged[rows] | (random.random(len(rows)) < overrides)
    y = np.where(booked, pool.cases.y[rows], np.nan)
    astray = booked & (random.random(len(rows)) < shuffled)
    y[astray] = random.permutation(y[astray])
    kept = booked | keeps_declined
    cases = replace(pool.cases.take(rows), y=y).take(kept)
    return Monitor(file, replace(pool, frame=pool.frame.iloc[rows[kept]], cases=cases)).run("", "")


@pytest.mark.parametrize("keeps_declined", [True, False])
@pytest.mark.parametrize("overrides", [0, 0.05])
def test_booked_cases_are_held_against_approved_ones(applicants, keeps_declined, overrides):
    for seed in range(5):
        sound = in_use(*applicants, seed, keeps_declined, overrides)
        assert sound.approved_only
        assert (failed(sound), sound.checks["outcomes.known"].status) == ({}, "pass")
        assert sound.quality.before < applicants[0].reference.quality.value - 0.05
        decayed = in_use(*applicants, seed, keeps_declined, overrides, shuffled=1)
        assert decayed.alert
        assert decayed.checks["quality.decay"].status in ("watch", "fail")


def test_an_older_model_file_cannot_judge_booked_cases_and_says_so(applicants):
    file, pool = applicants
    older = file.model_copy(
        update={"reference": file.reference.model_copy(update={"approved": None})}
    )
    result = in_use(older, pool, 0, keeps_declined=True)
    assert (result.alert, result.checks["quality.decay"].status) == (False, "not_judged")


def test_a_feed_that_approves_everyone_still_alerts(watch):
    result = watch(fresh().assign(debt=0.0, late=0.0))
    assert "stability.inputs" in failed(result)


def dated(rows=12_000):
    table = fresh(rows=rows)
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(table.index * 365 // rows, "D")
    return table.assign(**{"Booked On": days.strftime("%d/%m/%Y")})


def test_by_period_finds_a_feed_that_broke_last_month(watch):
    table = dated()
    clean = watch(table, by="booked_on")
    assert [p.label for p in clean.time.periods] == [f"2025-{m:02}" for m in range(1, 13)]
    assert not clean.alert
    assert " 2025-01-01 to 2025-12-31 · " in render_monitor(clean)
    table.loc[11_000:, "noise"] += 1
    assert list(failed(watch(table, by="Booked On"))) == ["time.latest_inputs"]


def test_periods_without_outcomes_are_listed_but_not_back_tested(watch):
    table = dated()
    result = watch(table.assign(y=table.y.where(table.index < 10_900)), by="Booked On")
    assert result.rows_with_outcome == 10_900
    assert result.time.periods[-1].observed is None
    assert not result.alert
    assert watch(table.drop(columns="y"), by="Booked On").counts["not_judged"] == 2


def test_many_rare_categories_are_expected(watch, tmp_path):
    def with_jobs(table, seed):
        jobs = np.random.default_rng(seed).zipf(1.2, len(table))
        return table.assign(job=[f"job {job}" for job in jobs])

    study = Study(tmp_path / "study", study_params(), with_jobs(synthetic_table(rows=2000), 1))
    result = watch(with_jobs(fresh(), 2), model=study.run("decide").model_path)
    (job,) = (row for row in result.stability.inputs if row.name == "job")
    assert job.unseen.actual > 0.2
    assert not result.alert


def test_rows_of_one_group_count_once(watch, tmp_path):
    def visits(people, seed):
        table = synthetic_table(rows=people, seed=seed).rename(columns={"id": "Person"})
        return table.iloc[np.arange(people).repeat(20)].assign(Person=lambda t: "p" + t.Person)

    split = {"method": "group", "column": "Person"}
    study = Study(tmp_path / "study", study_params(columns={"id": []}, split=split), visits(400, 0))
    model = study.run("decide").model_path
    assert not watch(visits(40, 3), model=model).alert
    assert watch(visits(40, 3).drop(columns="Person"), model=model).alert


def test_a_huge_file_is_sampled_evenly(monkeypatch):
    monkeypatch.setattr(monitored_rows, "_FEWEST_ROWS", 1000)
    monkeypatch.setattr(monitored_rows, "_MOST_ROWS", 1000)
    batches = (pd.DataFrame({"batch": np.full(700, number)}) for number in range(40))
    rows, frame = monitored_rows._sampled(batches)
    assert (rows, len(frame)) == (28_000, 1000)
    assert frame.batch.is_monotonic_increasing
    assert frame.batch.mean() == pytest.approx(19.5, abs=1)


def test_bad_input_is_named(watch):
    with pytest.raises(UserError, match="has no rows"):
        watch(fresh().iloc[:0])
    with pytest.raises(UserError, match='lacks the column "debt"'):
        watch(fresh().drop(columns="debt"))
    with pytest.raises(UserError, match='has no column "when"'):
        watch(fresh(), by="when")
    with pytest.raises(UserError, match="date"):
        watch(fresh(), by="sex")


@pytest.mark.parametrize(("factor", "code"), [(1, 0), (2, 3)])
def test_the_command_writes_both_files_and_exits_3_on_an_alert(models, tmp_path, factor, code):
    fresh().eval(f"income = income * {factor}").to_csv(tmp_path / "new.csv", index=False)
    app = typer.Typer()
    app.command()(monitor)
    arguments = [models["binary"], tmp_path / "new.csv", "-o", tmp_path / "out"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == code
    assert json.loads((tmp_path / "out/monitor.json").read_bytes())["alert"] == bool(code)
    assert "income" in (tmp_path / "out/monitor.html").read_text(encoding="utf-8")


def test_it_needs_only_the_light_install(models, tmp_path):
    fresh().to_csv(tmp_path / "new.csv", index=False)
    script = (
        "import sys, typer\n"
        "sys.modules |= dict.fromkeys(['matplotlib', 'sklearn', 'tensorflow', 'dvc', 'sqlglot'])\n"
        "from scoreline.cli.model_commands import monitor\n"
        "typer.run(monitor)"
    )
    arguments = [models["binary"], tmp_path / "new.csv", "-o", tmp_path]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert (tmp_path / "monitor.html").is_file()


def test_lending_clubs_last_quarter(watch, shared_data, tmp_path):
    loans = pd.read_csv(shared_data / "clean/lendingclub_2018.csv.gz", dtype=str)
    month = pd.to_datetime(loans.issue_d).dt.month
    params = study_params(
        source={"path": "first_half.csv"},
        target={"column": "loan_status"},
        columns={"time": "issue_d", "protected": []},
        split={"method": "time"},
        models={"logistic": {"kind": "logistic"}},
    )
    study = Study(tmp_path / "study", params)
    loans[month <= 6].to_csv(study.folder / "first_half.csv", index=False)
    model = study.run("decide").model_path
    found = failed(watch(loans[month > 6], model=model))
    assert "2018-10 to 2018-12" in found["time.latest"]
    assert "overpredicted" in found["time.latest"]
    assert "may be unfinished" in found["time.unfinished"]
    alone = failed(watch(loans[month > 9], model=model))
    assert "overpredicted" in alone["calibration.level"]


def test_later_dates_in_an_input_only_watch(watch, tmp_path):
    def opened(table, year):
        return table.assign(opened=pd.Timestamp(year) + pd.to_timedelta(table.index % 300, "D"))

    models = {"logistic": {"kind": "logistic"}}
    table = opened(synthetic_table(rows=2000), "2023")
    params = study_params(models=models, columns={"allow": ["opened"]})
    model = Study(tmp_path / "study", params, table).run("decide").model_path
    result = watch(opened(fresh().drop(columns="y"), "2024"), model=model, by="opened")
    assert result.checks["stability.inputs"].status == "watch"
    assert result.checks["time.latest_inputs"].status == "pass"
