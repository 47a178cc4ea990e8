"""Declined cases teach the models, and count in nothing."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.rejects import simulate
from scoreline.core.errors import UserError
from scoreline.core.params import parse_params
from scoreline.core.texts import Texts
from scoreline.splitting.split import split_rows
from tests.support import Study, study_params, synthetic_table

WHERE = "status = 'declined'"


def applications(rows=900):
    table = synthetic_table(rows=rows)
    return table.assign(status=np.where(table.debt + table.noise / 10 > 0.5, "declined", "booked"))


def params_for(infer="fuzzy", **sections):
    return study_params(target={"rejected": {"where": WHERE, "infer": infer}}, **sections)


@pytest.mark.slow
@pytest.mark.parametrize("infer", ["fuzzy", "reweight"])
def test_they_change_the_fits_and_count_in_no_figure(tmp_path, infer):
    table = applications()
    declined = table.status == "declined"
    sections = {"models": {"tree": {"kind": "tree"}}, "select": {"refit": True}}
    taught = Study(tmp_path / "a", params_for(infer, **sections), table).run(
        "report" if infer == "fuzzy" else "validate"
    )
    booked = table.assign(y=table.y.where(~declined))
    plain = Study(tmp_path / "b", study_params(**sections), booked).run("decide")
    for path in ("data/split/folds.parquet", "data/test_outcomes.parquet"):
        assert taught.parquet(path).equals(plain.parquet(path))
    cases = [study.parquet("data/decide/cases.parquet") for study in (taught, plain)]
    assert cases[0][["_row", "_y", "_weight"]].equals(cases[1][["_row", "_y", "_weight"]])
    assert not cases[0]._prediction_0.equals(cases[1]._prediction_0)
    rows = taught.json("metrics/data.json")["rows"]
    assert (rows["set_aside"], rows["used"]) == (
        {"declined_inferred": declined.sum()},
        (~declined).sum(),
    )
    assert (
        infer != "fuzzy"
        or f"learn from {declined.sum()} declined cases"
        in (tmp_path / "a/reports/report.html").read_text()
    )
    # Whatever the file says of a declined case's outcome is not real.
    blank = Study(tmp_path / "c", params_for(infer, **sections), booked).run("train")
    path = "models/candidates/tree/test.parquet"
    assert blank.parquet(path).equals(taught.parquet(path))


def divided(table, **sections):
    frame = table.astype(dict.fromkeys(["region", "sex", "status"], "category"))
    frame = frame.assign(y=frame.y.astype(str).astype("category"), _row=np.arange(len(frame)) + 1)
    return split_rows(frame, parse_params(params_for(**sections)))


@pytest.mark.parametrize("method", ["time", "stratified"])
def test_none_teaches_a_fit_that_is_earlier_or_is_measured_on_its_person(method):
    random = np.random.default_rng(0)
    table = applications().assign(
        day=random.integers(0, 90, 900).astype(float), id=random.integers(0, 600, 900).astype(str)
    )
    parts = divided(table, columns={"time": "day"}, split={"method": method, "gap": 3})
    declined, train = parts.declined, parts.train
    assert set(declined.id).isdisjoint(parts.test_inputs.id)
    for fold in range(3):
        teaching = declined[declined[f"_weight_{fold}"] > 0]
        fit = train.iloc[parts.folds.fit_rows(fold)]
        assert len(teaching) > 10
        assert set(teaching.id).isdisjoint(train.id.iloc[parts.folds.held_out_rows(fold)])
        assert method != "time" or teaching.day.max() <= fit.day.max()
        share = teaching[f"_weight_{fold}"].sum() / len(fit)
        assert share == pytest.approx(
            (table.status == "declined").sum() / (table.status == "booked").sum(), rel=0.35
        )
    assert len(train) + len(parts.test_inputs) + sum(parts.account["set_aside"].values()) == 900


def test_a_condition_that_names_no_row_is_refused():
    with pytest.raises(UserError, match="true for no row"):
        divided(applications().assign(status="booked"))


@pytest.mark.slow
def test_it_helps_a_card_past_a_cut_off_but_cannot_see_what_the_underwriter_saw():
    found = pd.concat(simulate(lender, "scorecard", 0, 4000) for lender in ("cut-off", "private"))
    error = found.set_index(["lender", "method"]).error
    assert error["cut-off", "fuzzy"] < 0.7 * error["cut-off", "none"]
    assert error["private", "fuzzy"] > 0.7 * error["private", "none"]


def test_a_declined_case_keeps_its_own_words():
    booked, declined = pd.Series(["late rent", None, "car"]), pd.Series(["rent due", "new car"])
    joined, whole = (
        Texts.of(booked).then(Texts.of(declined)),
        Texts.of(pd.concat([booked, declined])),
    )
    found, expected = (
        pd.DataFrame(one.frequencies.toarray(), columns=one.terms.to_pylist())
        for one in (joined, whole)
    )
    pd.testing.assert_frame_equal(found, expected, check_like=True)
