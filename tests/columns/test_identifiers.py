import numpy as np
import pandas as pd
import pytest

from scoreline.columns.identifiers import suspicion


def counters(random, rows):
    count = np.arange(rows)
    return {
        "from one": count + 1,
        "by tens, falling": 90_000 - 10 * count,
        "by halves": count / 2,
        "small steps": 100_000 + random.integers(1, 9, rows).cumsum(),
        "large steps": random.integers(1, 2000, rows).cumsum(),
        "shuffled": random.permutation(5000 + 7 * count),
        "with the year": np.where(count < rows / 2, 2023_000_000, 2024_000_000) + count,
        "an order's lines": 500_000 + (random.random(rows) < 0.6).cumsum(),
        "moments": random.integers(1_600_000_000, 1_700_000_000, rows),
        "phones": random.integers(2_000_000_000, 9_999_999_999, rows),
    }


def quantities(random, rows):
    return {
        "income": random.lognormal(10, 0.5, rows).round(),
        "price": random.lognormal(5, 1, rows).round(2),
        "age": random.integers(18, 80, rows),
        "score": random.integers(300, 851, rows),
        "even amounts": random.integers(1000, 900_000, rows),
        "height": random.normal(1700, 90, rows).round(),
        "turnover": random.lognormal(19, 1, rows).round(),
        "income in won": np.exp(random.normal(17.5, 0.35, rows)).round(),
        "house in won": np.exp(random.normal(21, 0.22, rows)).round(),
        "share": random.random(rows),
    }


@pytest.mark.parametrize("rows", [300, 3000])
def test_counters_are_told_from_quantities_however_the_file_is_sorted(rows):
    for seed in range(10):
        random = np.random.default_rng(seed)
        training = random.random(rows) < 0.8
        for name, values in counters(random, rows).items():
            assert suspicion(pd.Series(values[training] * 1.0)), name
        for name, values in quantities(random, rows).items():
            for ordered in (values, np.sort(values), np.sort(values)[::-1]):
                assert suspicion(pd.Series(ordered[training] * 1.0)) is None, name


PEOPLE = np.arange(300) % 30
WORDS = np.array([first + second for first in "bdfgkl" for second in ("a", "en", "il", "o", "us")])


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("contactlastname", WORDS[PEOPLE], "a name"),
        ("nombre_cliente", WORDS[PEOPLE], "a name"),
        ("x", [f"{n} {WORDS[n]} Street" for n in PEOPLE], "an address"),
        ("x", [f"{WORDS[n]}@example.org" for n in PEOPLE], "a contact"),
        ("telefon", 5_550_000.0 + 7919 * PEOPLE, "a contact"),
        ("kundennummer", 4000.0 + 7 * PEOPLE, "an id"),
        ("x", pd.date_range("1993-01-01", periods=300).strftime("%y%m%d").astype(float), "a date"),
        (
            "unique_key",
            np.random.default_rng(0).permutation(4e6 * np.linspace(0, 1, 300) ** 3 // 1),
            "an id",
        ),
        ("product_name", WORDS[PEOPLE], None),
        ("phone_type", WORDS[PEOPLE], None),
        ("last_contact", WORDS[PEOPLE], None),
        ("store_id", PEOPLE * 1.0, None),
        ("savings_account", (PEOPLE + 200) * 1e4, None),
        ("num_account", np.random.default_rng(0).geometric(0.12, 300) * 1.0, None),
        ("x", 10101.0 + PEOPLE, None),
    ],
)
def test_a_name_counts_only_where_the_values_agree(name, values, words):
    column = pd.Series(values, name=name)
    why = suspicion(column if column.dtype == float else column.astype("category"))
    assert why is None if words is None else words in why
