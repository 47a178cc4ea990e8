import numpy as np
import pytest

from scoreline.core.schema import Source
from scoreline.reading.files import delimited, stray_rows
from scoreline.reading.files.content import Expected
from scoreline.reading.files.formats import open_grid
from scoreline.reading.files.grid import joined, skipped_note

HEADER = "firm,region,income,age\n"
CASES = "Acme,North,1250,31\nBeta,South,2375,45\nCeres,North,4100,28\n"


@pytest.fixture
def grid(save):
    return lambda text: open_grid(save(text), Source(path="t.csv"), Expected(), "t.csv")


def skipped(grid):
    grid.whole()
    return grid.layout["skipped_rows"]


@pytest.mark.parametrize(
    "row",
    [
        "Grand Total Logistics,South,900,50",
        "Grand Total,,900,50",
        "Total Energies,,,50",
        "Total Energies,,4100,28",
        "Total: Oil,,,",
        "Subtotal,,7000,",
        "Total,,7700,",
        "Average,,,",
        "The Very Long Name Company of Leeds,,,",
        "(unnamed),,,",
        ",,90000,99",
    ],
)
@pytest.mark.parametrize("below", ["", "Zeta,South,800,61\n"])
def test_a_name_proves_nothing(grid, row, below):
    if ":" in row and not below:
        row = row.replace(",,,", ",,5,")
    assert skipped(grid(f"{HEADER}{CASES}{row}\n{below}")) == {}


@pytest.mark.parametrize(
    "row", ["Total,,7725,", "Total,,7725,34.7", ",,7725,104", "Razem,,7725,", "All,Total,7725,"]
)
@pytest.mark.parametrize("below", ["", ",,,\n" * 60])
def test_arithmetic_proves_a_total(grid, row, below):
    assert skipped(grid(f"{HEADER}{CASES}{row}\n{below}"))["total"] == [[5, 5]]


def test_arithmetic_proves_a_mean(grid):
    text = f"{HEADER}{CASES}Total,,7725,104\nAverage,,2575,34.67\n"
    assert skipped(grid(text)) == {"total": [[5, 6]]}
    assert skipped(grid(f"{HEADER}{CASES}Total,,7725,\nTotal Oil,,900,\n")) == {"total": [[5, 5]]}


def test_a_total_may_come_first_or_be_rounded(grid):
    assert skipped(grid(f"{HEADER}Total,,7725,\n{CASES}")) == {"total": [[2, 2]]}
    assert skipped(grid(f'{HEADER}{CASES}Total,,"$7,726",\n')) == {"total": [[5, 5]]}


def test_skipped_rows_are_named_and_the_others_keep_their_numbers(grid):
    text = (
        f"Loans\n{HEADER}{CASES}\n{HEADER}Zeta,South,800,61\nTotal,,8525,\n\n\nMade by the bank\n"
    )
    opened = grid(text)
    rows = opened.whole().rows
    assert (rows.tolist(), opened.data_rows(rows).tolist()) == ([3, 4, 5, 8], [1, 2, 3, 6])
    assert skipped_note(opened.name, opened.layout).splitlines() == [
        "t.csv: skipped 7 rows that hold no case.",
        "  rows 6, 10 to 11 (data rows 4, 8 to 9): empty",
        "  row 7 (data row 5): the header again",
        "  row 12 (data row 10): a note",
        "  row 1: above the table",
        "  row 9 (data row 7): a total",
    ]
    assert skipped_note("t.csv", grid(HEADER + CASES).layout) == ""


@pytest.mark.parametrize("seed", range(10))
def test_cases_in_are_rows_out_in_batches_of_any_size(grid, monkeypatch, seed):
    random = np.random.default_rng(seed)
    lines, cases, everything = [], [], 0
    for group in range(random.integers(2, 8)):
        incomes = random.integers(1000, 90000, random.integers(1, 70))
        for income in incomes:
            name = random.choice(["Acme", "Beta", "Total Energies", "Grand Total", "Sum Ltd"])
            lines += [""] * (random.random() < 0.1 and bool(cases))
            lines.append(f"{name},{random.choice(['North', 'South', ''])},{income},{income % 70}")
            cases.append(len(lines))
        lines += [f"Group {group} total,,{incomes.sum()},"] * (seed % 2)
        everything += incomes.sum()
    lines += [f"Total,,{everything},"] * (seed % 3 > 0)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", int(random.integers(100, 2000)))
    opened = grid(HEADER + "\n".join(lines) + "\n")
    assert opened.data_rows(joined(list(opened.batches([0]))).rows).tolist() == cases
    assert sum(opened.layout["skipped"].values()) == len(lines) - len(cases)


def test_a_label_that_adds_up_only_by_chance_is_soon_left_alone(grid, monkeypatch):
    tries, usual = [], stray_rows._Ledger.is_total
    monkeypatch.setattr(stray_rows._Ledger, "is_total", lambda *a: tries.append(a) or usual(*a))
    random = np.random.default_rng(0)
    rows = zip(
        random.choice(["Dent", "Total loss"], 4000), random.integers(0, 9, 4000), strict=True
    )
    assert skipped(grid("damage,x\n" + "".join(f"{a},{x}\n" for a, x in rows))) == {}
    assert len(tries) < 500
