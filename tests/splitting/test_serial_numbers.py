import numpy as np
import pytest

from scoreline.splitting.serial_numbers import why_serial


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
        "share": random.random(rows),
    }


@pytest.mark.parametrize("rows", [300, 3000])
def test_counters_are_told_from_quantities_however_the_file_is_sorted(rows):
    for seed in range(10):
        random = np.random.default_rng(seed)
        training = random.random(rows) < 0.8
        for name, values in counters(random, rows).items():
            assert why_serial(values[training] * 1.0), name
        for name, values in quantities(random, rows).items():
            for ordered in (values, np.sort(values), np.sort(values)[::-1]):
                assert why_serial(ordered[training] * 1.0) is None, name
