"""`report.notes`, and the other keys that only the report reads."""

from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoreline.core.errors import UserError
from scoreline.report.page import Heading, Prose
from scoreline.report.sections.notes import from_markdown
from tests.support import Study, stages_to_rerun, study_params

PIECES = [
    *("<script>x</script>", "<img src=x onerror=y>", "![a](https://example.org/a.png)", "<!--"),
    *("[a](javascript:x)", "[![a](b.png)](c)", "# ", "## ", "> ", "- ", "`", "```\n", "\n", "\n\n"),
    *("</div>", "<style>", "**", "word", '[a](b "c\\" onclick=\\"d")', "![a][r]\n\n[r]: b.png\n"),
]
PLAIN = {"p", "a", "ul", "li", "blockquote", "code", "pre", "strong", "em", "h4", "hr", "br"}


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_markdown_stays_text(pieces):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    html = "".join(one.html for one in from_markdown("".join(pieces)) if isinstance(one, Prose))
    parser.feed(html)
    assert "</div>" not in html
    for tag, attributes in tags:
        assert tag in PLAIN
        assert set(attributes) <= {"href", "title", "class"}
        assert not attributes.get("href", "").startswith("javascript")


def test_main_headings_become_the_sections_own():
    assert from_markdown("First.\n\n# The *purpose*\n\n- one\n") == [
        Prose("<p>First.</p>\n"),
        Heading("The purpose"),
        Prose("<ul>\n<li>one</li>\n</ul>\n"),
    ]
    assert from_markdown("") == []


def test_a_missing_or_unreadable_file_stops_the_first_stage(tmp_path):
    study = Study.synthetic(tmp_path, rows=50, report={"notes": "model.md"})
    with pytest.raises(UserError, match=r"report\.notes: there is no file model\.md"):
        study.run_stage("probe")
    (tmp_path / "model.md").write_bytes("Bogotá".encode("cp1252"))
    with pytest.raises(UserError, match="not UTF-8"):
        study.run_stage("probe")


def test_notes_rerun_only_the_report_and_nouns_the_model_file_too(tmp_path):
    def probed(text):
        (tmp_path / "model.md").write_text(text)
        Study.synthetic(tmp_path, rows=50, report={"notes": "model.md"}).run_stage("probe")
        return {path.name: path.read_text() for path in tmp_path.glob("data/probe/**/*.json")}

    first, second = probed("One."), probed("Two.")
    assert {name for name in first if first[name] != second[name]} == {"report.json"}
    plain, nouns = study_params(), {"case": "loan", "event": "default", "currency": "€"}
    assert stages_to_rerun(plain, study_params(report={"title": "Loans"})) == {"report"}
    assert stages_to_rerun(plain, study_params(report=nouns)) == {"decide", "report"}
