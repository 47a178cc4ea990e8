import pytest
from markdown_it import MarkdownIt

from scoreline.compare.changes import changed_params
from scoreline.core.escaping import code, table


@pytest.mark.parametrize(
    "text", ["<b>x</b>", "a || b", "`a` `` b", "[x](y) @team *z* $x$", r"a\|b", "ends\\", "Bogotá"]
)
def test_users_text_stays_text_in_a_table(text):
    tokens = MarkdownIt().enable("table").parse(table(["A", "B"], [[code(text), "next"]]))
    cell, neighbour = [token.children for token in tokens if token.type == "inline"][2:]
    assert [(part.type, part.content) for part in cell] == [("code_inline", text)]
    assert neighbour[0].content == "next"


def test_lines_and_control_characters_cannot_leave_the_cell():
    assert code("a\n\n# b\x1b[2J") == r"`a # b\x1b[2J`"


def test_changed_params_include_those_that_dvc_misses():
    before = {"seed": 1, "features": {"a": "x", "b": "y"}, "models": {"m": {"share": 1}, "old": {}}}
    after = {
        "features": {"b": "y", "a": "x"},
        "seed": 1,
        "models": {"m": {"share": 1.0}},
        "new": None,
    }
    assert list(changed_params(before, after)) == [
        ("features (order)", "a, b", "b, a"),
        ("models.m.share", "1", "1.0"),
        ("models.old", "{}", None),
        ("new", None, "null"),
    ]
