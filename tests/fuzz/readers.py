"""Fuzz the number reader or the date reader. Needs atheris, and is no part of `make test`.

python -m tests.fuzz.readers number -max_total_time=600
python -m tests.fuzz.readers date -max_total_time=600
"""

import re
import sys
import time
import unicodedata
from datetime import datetime, timedelta
from decimal import Decimal

import atheris
import numpy as np
import pandas as pd
import pyarrow as pa

with atheris.instrument_imports(include=["scoreline"]):
    from scoreline.core.schema import Source
    from scoreline.reading.cells import dates, numbers
    from scoreline.reading.cells.spellings import Cells
    from scoreline.reading.doubts import Place
    from scoreline.reading.draft import Draft
    from scoreline.reading.files.grid import typed_grid
    from scoreline.reading.replay import replay_grid
    from scoreline.reading.rules import Reading

PIECES = {
    "number": "0|1|5|9|00|234|999|.|,|-|+|(|)|%|$|€|e|E|e-| |'|−|٣|²|½|k|kg|EUR|inf|nan|NA|x|_",
    "date": "0|1|2|01|13|24|31|60|2024|0000|9999|45322|-|/|.|:| |T|Z|+|,|am|pm|Mar|Sun|th|Q|年",
}
SLOWEST_SECONDS = 0.5  # for one cell of 50,000 characters


def check_column(kind, cells, asked):
    """A doubt, or values that replay gives too, with every blank counted and none a figure."""
    column, place = pa.array(cells), Place("file", "x", np.arange(len(cells)))
    draft = Draft("x", column, place, asked, (), forgiving=False)
    draft.finish((), None, {})
    if draft.doubt or draft.type != kind:
        return
    blank = [cell for cell, gone in zip(cells, pd.isna(draft.values), strict=True) if gone]
    assert len(blank) == draft.changed["unknown"] + draft.changed["infinite"], ("count", cells)
    assert not any(re.search("[1-9]", cell) for cell in blank), ("quiet blank", cells)
    reading = Reading(columns=[draft.rule])
    (again,) = replay_grid(typed_grid("file", ["x"], [column], {}), reading, [], Source())
    assert np.array_equal(again["x"], draft.values, equal_nan=True), ("replay", cells)


def check_number(text):
    number, column = numbers.parse_number(text), pa.array([text])
    if (plain := numbers.plain_numbers(column)) and np.isfinite(plain.values[0]):
        assert number and number.point == plain.values[0], ("fast way", text)
    if number and not number.unit and not re.search("(?i)e|inf|∞", text):
        written = "".join(str(unicodedata.decimal(char, "")) for char in text).strip("0")
        for value in filter(np.isfinite, number[:2] if len(written) < 16 else ()):
            assert re.sub(r"e.*|\D", "", repr(value)).strip("0") == written, ("digits", text)


def written_number(data):
    amount = Decimal(data.ConsumeInt(6)).scaleb(-data.ConsumeIntInRange(0, 8))
    decimal = data.PickValueInList([".", ","])
    group = data.PickValueInList(["", ",", ".", " ", "\u202f", "'", "’"]).replace(decimal, "")
    text = f"{abs(amount):,f}".translate({ord(","): group, ord("."): decimal})
    text = data.PickValueInList(["{}", "${}", "{} €", "{}%", "{} kg", "CHF {}"]).format(text)
    if amount < 0:
        text = data.PickValueInList(["-{}", "({})", "−{}"]).format(text)
    read = numbers.parse_numbers(Cells(pa.array([text]))).values(decimal)
    assert read[0] == float(amount), ("round trip", text)
    return text


def check_date(text):
    if (plain := dates.plain_dates(pa.array([text]))) is not None:
        assert dates.parse_date(text, sure=True)[0] == plain[0].item(), ("fast way", text)


def written_date(data):
    moment = datetime(1950, 1, 1) + timedelta(seconds=data.ConsumeIntInRange(0, 36_524 * 86_400))
    days = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%A, %B %d, %Y", "%d%b%Y"]
    clocks = ["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p", " %H:%M:%S+02:00", "T%H:%M:%SZ"]
    form = data.PickValueInList(days) + data.PickValueInList(clocks)
    whole = form.replace("%y", "%Y")
    expected = datetime.strptime(moment.strftime(whole), whole) - timedelta(hours=2 * ("+" in form))
    text = moment.strftime(form)
    read = dates.parse_dates(Cells(pa.array([text]))).values(dates.order_of(form))
    assert read[0].item() == expected, ("round trip", text)
    return text


CHECKS = {"number": (check_number, written_number), "date": (check_date, written_date)}


def check(kind, raw):
    data, pieces = atheris.FuzzedDataProvider(raw), PIECES[kind].split("|")
    check_cell, written = CHECKS[kind]

    def cell():
        """Any text, a jumble of likely pieces, or a right cell with one piece put in."""
        way = data.ConsumeIntInRange(0, 3)
        if way == 0:
            return data.ConsumeUnicodeNoSurrogates(data.ConsumeIntInRange(1, 24))
        if way == 1:
            count = data.ConsumeIntInRange(1, 12)
            return "".join(data.PickValueInList(pieces) for _ in range(count))
        text = written(data)
        at, lost = data.ConsumeIntInRange(0, len(text)), data.ConsumeIntInRange(0, 4)
        return text[:at] + data.PickValueInList(["", *pieces]) + text[at + lost :]

    cells = [cell() or "0" for _ in range(data.ConsumeIntInRange(1, 3))]
    check_column(kind, cells, data.PickValueInList([None, kind]))
    check_cell(cells[0])
    if data.ConsumeIntInRange(0, 200) == 200:
        start = time.process_time()
        check_column("neither", [cells[0] * (50_000 // len(cells[0])) + cells[-1]], kind)
        assert time.process_time() - start < SLOWEST_SECONDS, ("slow", cells)


if __name__ == "__main__":
    kind = sys.argv.pop(1)
    atheris.Setup(sys.argv, lambda raw: check(kind, raw))
    atheris.Fuzz()
