import tomllib
from pathlib import Path

import pytest

from scoreline.columns import vocabulary
from scoreline.columns.vocabulary import ends_in, says, says_only
from scoreline.core.names import snake_case
from scoreline.core.versions import files_behind

FILE = Path(vocabulary.__file__).with_suffix(".toml")


@pytest.mark.parametrize(
    ("concept", "names", "others"),
    [
        (
            "birth",
            "fecha_nac Geboortedatum DOB dt_nascimento 出生日期 dateofbirth",
            "nacho rebirths",
        ),
        ("protected", "MSTATUS CitizenDesc Etranger Płeć 客户性别 maritalstatus", "essex grace"),
        ("contact", "CONTACTLASTNAME ADDRESSLINE1 E-Mail Telefon2", "hotel phoneme"),
        ("id", "CustomerID customerid id_cliente", "paid valid humid"),
        ("id_mark", "用户码 订单号", "会员积分"),
        ("age", "Age customerage Edad", "percentage mileage average"),
        ("bad", "ChargedOff Churned inadimplente", "paid badge"),
    ],
)
def test_a_concept_is_found_in_any_language_and_spelling(concept, names, others):
    assert [name for name in names.split() if not says(name, concept)] == []
    assert [name for name in others.split() if says(name, concept)] == []


def test_the_place_of_a_word_may_matter():
    assert ends_in("phone_number", "contact", ignoring=("id_mark",))
    assert not ends_in("phone_type", "contact", ignoring=("id_mark",))
    assert says_only("会员", "person") and not says_only("会员积分", "person")
    assert says_only("Kundennummer", "person", "id_mark")


def test_a_misspelt_concept_is_a_bug():
    with pytest.raises(KeyError, match="brith"):
        says("dob", "brith")


def test_every_word_is_written_as_names_are_and_finds_its_concept():
    entries = tomllib.loads(FILE.read_text(encoding="utf-8"))
    del entries["scales"]
    for concept, entry in entries.items():
        for term in " ".join(text for key, text in entry.items() if key != "is").split():
            word = term.strip("*")
            assert snake_case(word) == word and says(word, concept), (concept, term)


def test_an_edit_to_the_words_reruns_the_stages_that_use_them():
    assert FILE in files_behind(Path(__file__))
