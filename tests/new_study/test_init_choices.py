"""What `init` makes of a table: the task, the event, each column's part and the split."""

import io

import numpy as np
import pandas as pd
import pytest

from scoreline.cli.study_commands import init
from scoreline.core.errors import UserError
from scoreline.core.params import load_params
from scoreline.core.schema import Decision, Entry
from scoreline.new_study.default_models import default_models
from scoreline.training.entries import check_entry
from tests.support import Study, synthetic_table

ROWS = 300


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def study_of(tmp_path, random):
    """The params that `init` writes for two plain inputs, a 0/1 `y`, and the columns given."""

    def make(*sets, positive=None, task=None, target="y", **columns):
        table = pd.DataFrame({"a": random.normal(size=ROWS), "b": random.normal(size=ROWS)})
        table[target] = (random.random(ROWS) < 0.3).astype(int)
        table.round(4).assign(**columns).to_csv(tmp_path / "table.csv", index=False)
        init(tmp_path / "study", str(tmp_path / "table.csv"), target, positive, task, sets=sets)
        return load_params(tmp_path / "study/params.yaml")

    return make


def repeated(*labels):
    return np.resize(np.array(labels, dtype=object), ROWS)


@pytest.mark.parametrize(
    ("labels", "event", "why"),
    [
        ((1, 0, 0), 1, "means yes"),
        (("Sí", "No", "No"), "Sí", "means yes"),
        ((True, False, False), "true", "means yes"),
        ((1, 1, 2), 2, "rarer"),
        (("bad", "bad", "good"), "bad", "bad outcome"),
        (("Default", "Default", "No default"), "Default", "bad outcome"),
        (("Current", "Default", "Default"), "Default", "bad outcome"),
        (("clicked", "clicked", "not clicked"), "clicked", "denies"),
        (("ckd", "ckd", "notckd"), "ckd", "denies"),
        (("1,0", "0,0", "0,0"), "1,0", "rarer"),
    ],
)
def test_the_event_and_why(study_of, capsys, labels, event, why):
    target = study_of(y=repeated(*labels)).target
    assert (target.task, target.positive, target.negative) == ("binary", [event], [])
    assert why in capsys.readouterr().out


LOANS = repeated("Fully Paid", "Fully Paid", "Charged Off", "Default", "Current", "Late (31-120)")


@pytest.mark.parametrize(
    ("positive", "events"), [(None, {"Charged Off", "Default"}), (["Charged Off"], {"Charged Off"})]
)
def test_unfinished_loans_are_neither_good_nor_bad(study_of, capsys, positive, events):
    target = study_of(y=LOANS, positive=positive).target
    assert (set(target.positive), target.negative) == (events, ["Fully Paid"])
    assert "Current (50" in capsys.readouterr().out


def test_one_of_several_plain_labels_stands_against_the_rest(study_of):
    target = study_of(y=repeated("red", "green", "blue"), positive=["red"]).target
    assert (target.task, set(target.negative)) == ("binary", {"green", "blue"})


def test_a_binary_task_with_three_plain_labels_asks_for_the_event(study_of):
    with pytest.raises(UserError, match="--positive"):
        study_of(y=repeated("red", "green", "blue"), task="binary")


@pytest.mark.parametrize(
    ("y", "asked", "task", "metric"),
    [
        (repeated("x", "y", "z"), None, "multiclass", "log_loss"),
        (repeated(1, 2, 3), None, "multiclass", "log_loss"),
        (repeated(1, 2, 3), "regression", "regression", "rmse"),
        (repeated(*range(40)), None, "regression", "rmse"),
    ],
)
def test_the_task_sets_the_metric_and_the_models(study_of, y, asked, task, metric):
    params = study_of(y=y, task=asked)
    assert (params.target.task, params.select.metric) == (task, metric)
    assert ("linear" in params.models) == (task == "regression") != ("logistic" in params.models)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_default_models_suit_the_task_and_the_size(task):
    models = default_models(task, 5000)
    small = default_models(task, 1000)
    assert "kernel" in small and ("mlp" in small) == (task == "multiclass")
    quick, best = (default_models(task, 5000, effort) for effort in ("quick", "best"))
    assert quick.keys() < models.keys() < best.keys()
    assert best["boosting"]["seeds"] > 1 and "seeds" not in models["boosting"] | best["tree"]
    for name, entry in (best | default_models(task, 20_000, "best", by_time=True)).items():
        check_entry(name, Entry(**entry), task)
    assert {"boosting"} < default_models(task, 5_000_000).keys() < models.keys()


def test_nothing_is_left_of_the_template_study(study_of):
    params = study_of()
    assert params.decision == Decision()
    assert params.columns == type(params.columns)()
    assert not (params.features or params.tune or params.clean.rename)
    assert (params.split.method, params.split.test_size) == ("stratified", 0.2)


@pytest.mark.parametrize(
    ("target", "ids", "nouns"),
    [("defaulted", ROWS, (["loan"], ["default"])), ("no_default", ROWS // 2, ([], []))],
)
def test_the_report_takes_its_nouns_from_the_table(study_of, target, ids, nouns):
    report = study_of(target=target, loan_id=[f"L{k % ids}" for k in range(ROWS)]).report
    assert (report.case, report.event) == nouns


def test_a_purchase_is_not_adverse(study_of):
    assert not study_of(target="purchased").decision.adverse


def test_ids_and_row_numbers_but_not_amounts_or_counts(study_of, random):
    columns = study_of(
        CustomerID=random.permutation(9000)[:ROWS],
        line=np.arange(ROWS),
        loan=random.permutation(9000)[:ROWS],
        num_account=random.geometric(0.12, ROWS),
        store_id=random.integers(1, 9, ROWS),
        paid=random.permutation(9000)[:ROWS],
    ).columns
    assert (columns.id, columns.exclude) == (["customer_id"], ["line"])
    assert columns.types == {"store_id": "category"}


def test_an_id_that_few_rows_share_is_no_input(study_of, random):
    items, stores = random.integers(1, 120, ROWS), random.integers(1, 25, ROWS)
    columns = study_of(item_id=items, store_id=stores).columns
    assert (columns.exclude, columns.types) == (["item_id"], {"store_id": "category"})


def test_protected_columns_by_name_or_by_labels(study_of, tmp_path, random):
    params = study_of(
        Geschlecht=random.integers(1, 3, ROWS),
        estado_civil=random.choice(["S", "C", "V"], ROWS),
        q7=random.choice(["Male", "Female"], ROWS),
        ZipCode=random.choice(["01234", "90210"], ROWS),
        drace=random.choice(["white", "black", "asian"], ROWS),
        paint=random.choice(["white", "black", "red"], ROWS),
        race_time=random.normal(size=ROWS).round(4),
        essex=random.integers(0, 2, ROWS),
    )
    assert params.columns.protected == ["geschlecht", "estado_civil", "q7", "zip_code", "drace"]
    study = Study(tmp_path / "study", params.model_dump(by_alias=True)).run("clean", "fetch")
    assert set(study.parquet("data/clean/table.parquet").zip_code) == {"01234", "90210"}


@pytest.mark.parametrize(
    ("protected", "others"),
    [
        ("black hispan white", "green"),
        ("is_married is_black", "paint_black paint_white"),
        ("group_black group_asian group_other divorced", ""),
        ("", "black white red"),
    ],
)
def test_a_protected_category_may_come_as_one_column_a_label(study_of, random, protected, others):
    flags = {name: random.integers(0, 2, ROWS) for name in f"{protected} {others}".split()}
    columns = study_of(**flags).columns
    assert columns.protected == protected.split()
    assert columns.types == dict.fromkeys(protected.split(), "category")


def test_values_count_for_more_than_names(study_of, random):
    columns = study_of(
        genero=repeated(*(f"genre {letter}" for letter in "abcdefghijklmno")),
        fl_num=repeated(*range(5900, 5930)),
        visits_num=random.poisson(3, ROWS),
        date=dates(random, "2014-05-01", 200).strftime("%Y%m%dT000000"),
        term=repeated("(0,12]", "(12,240]", "(240,360]"),
        trend=repeated(*["rising", "level", "falling"] * 30, *range(1000, 1025)),
    ).columns
    assert (columns.protected, columns.time) == ([], "date")
    assert columns.types == {"date": "date", "fl_num": "category"}
    assert columns.order == {"term": ["(0,12]", "(12,240]", "(240,360]"]}


def test_a_target_may_be_a_duration(study_of, random):
    params = study_of(y=[f"0{2 + n // 60}:{n % 60:02}:10" for n in random.permutation(ROWS)])
    assert (params.target.task, params.columns.types) == ("regression", {"y": "duration"})


def test_special_codes_only_where_plain(study_of):
    special = study_of(
        late=repeated(0, 0, 1, 2, 3, 5, 96, 98),
        since=repeated(-1, -1, -1, -1, 3, 10, 40, 90, 200),
        score=repeated(-999, 300, 410, 520, 630, 740),
        percent=repeated(10, 40, 70, 90, 98, 99),
        change=repeated(-2, -1, 0, 1, 2, 3, 4),
    ).columns.special
    assert special == {"late": [96, 98], "since": [-1], "score": [-999]}


def snapshots(months):
    dates = pd.date_range("2023-01-31", periods=months, freq="ME").astype(str)
    return {"account_no": 7000 + np.arange(ROWS) // months, "as_of": repeated(*dates)}


@pytest.mark.parametrize(
    ("months", "method", "folds"), [(12, "time", 5), (5, "time", 3), (2, "stratified", 5)]
)
def test_snapshots_split_by_time_as_the_dates_allow(study_of, months, method, folds):
    params = study_of(**snapshots(months))
    assert (params.columns.id, params.columns.time) == (["account_no"], "as_of")
    assert (params.split.method, params.split.folds) == (method, folds)


def test_a_numbered_month_is_the_time_of_snapshots(study_of):
    params = study_of(client=np.arange(ROWS) // 10, month=repeated(*range(1, 11)))
    assert (params.columns.time, params.split.method) == ("month", "time")


def test_the_files_own_split_and_weights(study_of):
    params = study_of(part=repeated("train", "train", "test"), sample_weight=repeated(1, 2))
    assert (params.split.method, params.split.column) == ("column", "part")
    assert params.columns.weight == "sample_weight"


def test_dates_before_the_case_give_features_and_those_after_it_are_excluded(study_of, random):
    applied = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, ROWS), "D")
    days = pd.to_timedelta(random.integers(1, 900, ROWS), "D")
    params = study_of(birth_date=applied - 20 * days, applied=applied, last_payment=applied + days)
    assert params.columns.time == "applied"
    assert params.columns.exclude == ["last_payment", "birth_date"]
    assert params.features == {
        "days_since_birth_date": "date_diff('day', birth_date, applied)",
        "day_of_week": "isodow(applied)",
    }
    assert params.split.method == "time"


SEASON = ["day_of_year", "days_from_midyear"]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("23h", ["hour_of_day", "day_of_week"]),  # nine and a half months, of which 80% train
        ("2D", ["day_of_week", *SEASON]),
        ("7D", SEASON),
    ],
)
def test_the_parts_of_the_date_that_training_covers_become_inputs(study_of, step, expected):
    params = study_of(applied=pd.date_range("2019-03-01", periods=ROWS, freq=step))
    assert list(params.features) == expected


@pytest.mark.parametrize("alone", [False, True])
def test_a_table_with_text_gets_a_words_model(study_of, random, alone):
    words = random.choice(["good", "slow", "food", "not", "very", "cold", "the"], (ROWS, 6))
    params = study_of(*["columns.exclude=[a, b]"] * alone, review=[*map(" ".join, words)])
    assert {"words", "boosting"} <= params.models.keys()
    assert ("logistic" in params.models) != alone


def dates(random, start, days):
    return pd.Timestamp(start) + pd.to_timedelta(random.integers(0, days, ROWS), "D")


def test_the_date_of_the_case_is_its_first_step(study_of, random):
    placed = dates(random, "2023-01-01", 700)
    sent = placed + pd.to_timedelta(random.integers(0, 7, ROWS), "D")
    params = study_of(a_date=sent, b_date=placed, c_date=placed.to_period("M").start_time)
    assert (params.columns.time, params.columns.exclude) == ("b_date", ["a_date", "c_date"])


def doubtful(random):
    """A table that leaves the bad outcome, the case's date and an epoch open."""
    return {
        "y": repeated(1, 1, 1, -1),
        "arrival": dates(random, "2023-01-01", 700),
        "inspection": dates(random, "2022-01-01", 700),
        "birth_date": random.integers(9000, 16_000, ROWS),
    }


def test_all_questions_come_at_once_each_with_its_options(study_of, random):
    with pytest.raises(UserError) as caught:
        study_of(**doubtful(random))
    for option in [
        "--positive -1 or --positive 1 --set decision.adverse=false",
        "--set columns.time=arrival",
        "--set columns.time=null",
        "--set 'columns.types.birth_date=days since 1960-01-01'",
    ]:
        assert option in str(caught.value)


def test_at_a_terminal_the_questions_are_asked_on_the_spot(study_of, random, monkeypatch):
    monkeypatch.setattr("scoreline.cli.study_commands._at_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("2\n7\n2\n3\n"))
    params = study_of(**doubtful(random))
    assert params.columns.types == {"birth_date": "days since 1970-01-01"}
    assert (params.target.positive, params.decision.adverse) == ([-1], True)
    assert params.columns.time is None and "arrival" in params.columns.exclude


@pytest.mark.parametrize(("target", "adverse"), [("default", True), ("approved", False)])
def test_a_name_that_says_what_yes_means_needs_no_question(study_of, target, adverse):
    params = study_of(target=target, **{target: repeated(1, 1, 1, 0)})
    assert (params.target.positive, params.decision.adverse) == ([1], adverse)


def test_labels_that_may_be_unfinished_are_asked_about(study_of):
    with pytest.raises(UserError, match=r"--positive Lost --set target\.negative=Won or"):
        study_of(y=repeated("Won", "Lost", "Stage 2"))


def test_each_guess_is_written_down_and_the_table_has_every_column(
    study_of, tmp_path, random, capsys
):
    params = study_of(
        "columns.exclude=[b]",
        "columns.allow=[gender]",
        surname=[f"Name{n % 15}" for n in range(ROWS)],
        gender=repeated("f", "m"),
        sub_grade=random.choice([a + b for a in "ABC" for b in "123"], ROWS),
        create_job=random.geometric(0.3, ROWS) ** 2 // 4,
        zone=random.integers(1, 8, ROWS),
        y_score=random.normal(size=ROWS).round(3),
        leaves=[f"{n % 24:02}:{n % 7 * 5:02}" for n in range(ROWS)],
        day=dates(random, "1999-01-01", 900).strftime("%y%m%d").astype(int),
    )
    assert (params.columns.exclude, params.columns.protected) == (["b", "surname"], [])
    assert params.columns.order == {"sub_grade": [a + b for a in "ABC" for b in "123"]}
    text = (tmp_path / "study/params.yaml").read_text()
    assert (
        "# init: surname: it looks like a name, an address or a contact detail\n  exclude:" in text
    )
    assert "# init: zone: its numbers stand for labels\n" in text
    table = capsys.readouterr().out.partition("Check each column")[2].split("\n\n")[0]
    rows = {line.split()[0]: " ".join(line.split()[1:3]) for line in table.splitlines()[2:]}
    assert {name: rows[name] for name in rows if name not in params.features} == {
        "y": "category target",
        "a": "number input",
        "b": "number excluded",
        "surname": "category excluded",
        "gender": "category input",
        "sub_grade": "ordered input",
        "create_job": "number input",
        "zone": "category input",
        "y_score": "number benchmark",
        "leaves": "number input",
        "day": "date time",
    }


@pytest.mark.parametrize(
    ("name", "values", "method"),
    [
        ("application_year", range(2012, 2022), "time"),
        ("month", range(202301, 202313), "time"),
        ("year", range(2012, 2022), "stratified"),
        (
            "applied",
            ["2024-01-05"] * 96 + ["2024-02-01", "2024-03-01", "2024-04-01", "2024-05-01"],
            "stratified",
        ),
    ],
)
def test_enough_periods_make_a_split_by_time(study_of, name, values, method):
    assert study_of(**{name: repeated(*values)}).split.method == method


def test_a_tables_only_date_is_asked_about_if_it_is_an_end(study_of, random):
    with pytest.raises(UserError, match=r"columns\.time=end_date or --set columns\.time=null"):
        study_of(end_date=dates(random, "2023-01-01", 300))


def test_init_says_how_to_use_a_date_that_is_no_input(study_of, random, capsys):
    assert study_of(last_payment=dates(random, "2023-01-01", 300)).columns.time is None
    assert "date_diff('day', last_payment, " in " ".join(capsys.readouterr().out.split())


def test_the_day_that_a_customer_joined_gives_her_tenure(study_of, random):
    joined = dates(random, "2023-01-01", 300)
    params = study_of(dt_customer=joined)
    tenure = f"date_diff('day', dt_customer, DATE '{joined.max():%Y-%m-%d}')"
    assert (params.columns.time, params.features) == (None, {"days_since_dt_customer": tenure})


@pytest.mark.parametrize(
    ("target", "other", "is_credit"),
    [
        ("default", "x", True),
        ("bad", "loan_amount", True),
        ("churn", "credit", False),
        ("y", "x", False),
    ],
)
def test_age_is_protected_in_a_credit_decision(study_of, random, target, other, is_credit):
    params = study_of(
        target=target,
        applicant_age=random.integers(18, 80, ROWS),
        account_age=random.integers(0, 80, ROWS),
        birth_date=dates(random, "1950-01-01", 18_000),
        applied=dates(random, "2023-01-01", 300),
        **{other: random.normal(size=ROWS).round(3)},
    )
    assert params.columns.protected == ["applicant_age", "birth_date"] * is_credit
    assert params.columns.segments == ["applicant_age"] * (not is_credit)
    assert ("days_since_birth_date" in params.features) != is_credit


@pytest.mark.parametrize("name", ["fecha_nac", "geboortedatum"])
def test_a_birth_date_is_protected_in_any_language(study_of, random, name):
    params = study_of(target="bad", **{name: dates(random, "1950-01-01", 18_000)})
    assert (params.columns.protected, params.columns.time) == ([name], None)


def bills(random):
    level = random.lognormal(7, 1, ROWS)
    family = {f"bill_{n}": (level * random.uniform(0.5, 1.5, ROWS)).round() for n in (1, 2, 3)}
    return family | {"limit": (3 * level).round()}


def test_proposals_for_families_and_ratios(study_of, random):
    unrelated = {f"x{n}": random.normal(size=ROWS).round(4) for n in (1, 2, 3)}
    assert study_of(**bills(random), **unrelated).features == {
        "bill_mean": "mean(bill_1..3)",
        "bill_spread": "stddev(bill_1..3)",
        "bill_highest": "greatest(bill_1..3)",
        "bill_1_to_limit": 'bill_1 / "limit"',
    }


@pytest.mark.parametrize("key", ["exclude", "protected", "id"])
def test_no_proposal_uses_a_column_that_is_no_input(study_of, random, key):
    assert not study_of(f"columns.{key}=[bill_1, bill_2, bill_3]", **bills(random)).features


def test_nothing_is_proposed_that_could_be_no_input(tmp_path, random, capsys):
    lent = dates(random, "2023-01-01", 700)
    returned = lent + pd.to_timedelta(random.integers(1, 9, ROWS), unit="D")
    derive = "target.derive=date_diff('day', lent, returned) > 5"
    pd.DataFrame({"lent": lent, "returned": returned, "fee": random.normal(size=ROWS)}).to_csv(
        tmp_path / "loans.csv", index=False
    )
    init(tmp_path / "study", str(tmp_path / "loans.csv"), "late", sets=[derive])
    params = load_params(tmp_path / "study/params.yaml")
    assert params.columns.time == "lent" and not params.features
    assert "day_of_week" not in capsys.readouterr().out


def test_a_leak_is_named_and_no_proposal_carries_it(study_of, random, capsys):
    table = bills(random)
    y = (random.random(ROWS) < 0.4).astype(int)
    features = study_of(**table, y=y, balance=y * table["limit"]).features
    assert "bill_1_to_limit" in features
    assert "balance" not in str(features)
    assert "The run will stop until you settle this" in capsys.readouterr().out


def test_what_is_set_wins_and_steers_the_reading(study_of, random):
    params = study_of(
        "columns.types.Opened.On=%d/%m/%Y",
        "columns.protected=[]",
        "features.twice=2 * a",
        "models={tree: {kind: tree}}",
        "models.tree.params.max_depth=2",
        "source.separator=,",
        "report.title=2024-01-01",
        sex=repeated("f", "m"),
        **{"Opened.On": repeated("01/02/2024", "03/04/2024")},
    )
    assert (params.columns.time, params.columns.protected) == ("opened_on", [])
    assert params.features == {"twice": "2 * a"}
    assert params.models == {"tree": Entry(kind="tree", params={"max_depth": 2})}
    assert params.report.title == "2024-01-01"


def test_allow_overrides_every_guess_of_a_role(study_of, random, capsys):
    sounds = random.choice(["ba", "ko", "li", "mu", "ne", "ra"], (ROWS, 5))
    guessed = {
        "applied": dates(random, "2023-01-01", 700),
        "sample_weight": random.integers(1, 4, ROWS),
        "part": repeated("train", "train", "test"),
        "exposure": random.random(ROWS).round(3) + 0.1,
        "customer_name": [f"A{a}{b} B{c}{d}{e}" for a, b, c, d, e in sounds],
        "customer_id": random.permutation(9000)[:ROWS],
        "gender": repeated("f", "m"),
    }
    allow = f"columns.allow=[{', '.join(guessed)}]"
    study_of(allow, task="regression", y=random.poisson(1, ROWS), **guessed)
    table = capsys.readouterr().out.partition("Check each column")[2].split("\n\n")[0]
    roles = {line.split()[0]: line.split()[2] for line in table.splitlines()[2:]}
    assert {name: roles[name] for name in guessed} == dict.fromkeys(guessed, "input")


def test_allow_keeps_digits_that_look_like_dates_as_numbers(study_of, random):
    digits = dates(random, "1999-01-01", 900).strftime("%y%m%d").astype(int)
    columns = study_of("columns.allow=[price]", price=digits).columns
    assert (columns.types, columns.time, columns.exclude) == ({}, None, [])


def test_a_default_model_can_be_changed_and_named(study_of):
    params = study_of("models.tree.params.max_depth=2", "select.champion=tree")
    assert params.models["tree"] == Entry(kind="tree", params={"max_depth": 2})
    assert params.models.keys() == default_models("binary", ROWS).keys()


def test_a_list_that_is_set_says_what_it_leaves_out(study_of, capsys):
    params = study_of("columns.protected=[a]", sex=repeated("f", "m"))
    assert params.columns.protected == ["a"]
    assert "columns.protected is as you set it, without sex" in capsys.readouterr().out


def test_a_doubt_names_the_option_to_add(study_of, tmp_path):
    with pytest.raises(UserError, match=r"--set columns\.types\.opened=%d/%m/%Y or --set"):
        study_of(opened=repeated("01/02/2024", "03/04/2024"))
    assert not (tmp_path / "study").exists()


def test_awkward_columns_are_no_obstacle(study_of, random):
    columns = {
        "empty": np.nan,
        'a "b" [c]': repeated(1, 2, np.inf),
        "select": repeated("p", "q"),
        "remarks": [f"a remark about the case {n}" for n in range(ROWS)],
        **{f"残高{n}": values for n, values in enumerate(list(bills(random).values())[:3])},
    }
    assert study_of(**columns).features["残高_mean"] == 'mean("残高0", "残高1", "残高2")'


def test_sixty_rows_with_few_events_get_fewer_folds(tmp_path):
    table = synthetic_table(rows=60).assign(y=[1] * 5 + [0] * 55)
    table.to_csv(tmp_path / "few.csv", index=False)
    init(tmp_path / "study", str(tmp_path / "few.csv"), "y")
    assert load_params(tmp_path / "study/params.yaml").split.folds == 4


@pytest.mark.parametrize(
    ("file", "target", "event", "leaks"),
    [
        ("clean/hmeq.csv", "BAD", [1], False),
        ("as-saved/german.data", "column_21", [2], False),
        ("as-saved/crx.data", "column_16", ["+"], False),
        ("as-saved/audit_risk.csv", "Risk", [1], True),
        ("clean/Dry_Bean_Dataset.xlsx", "Class", [], False),
    ],
)
def test_public_tables(tmp_path, shared_data, capsys, file, target, event, leaks):
    init(tmp_path, str(shared_data / file), target)
    assert load_params(tmp_path / "params.yaml").target.positive == event
    said = capsys.readouterr().out
    assert ("will stop" in said) == ("  audit_risk: " in said) == leaks


def test_numbers_that_may_be_dates_are_asked_about_and_not_taken_for_an_id(study_of):
    with pytest.raises(UserError, match="could be a date"):
        study_of(pay=33_000 + 17 * np.arange(ROWS))
