"""The pages as Chromium shows them."""

import re

import pytest

from scoreline.assessment.checks import STATUSES
from scoreline.statistics.metrics import METRICS
from tests.report.pages import check_page
from tests.report.studies import BUILDERS, LABELS

TABLE = """title => [...document.querySelector(`table[aria-label="${title}"]`).tBodies[0].rows]
    .map(row => [...row.cells].map(cell => cell.innerText.trim().split("\\n")))"""
CHECKS = """[...document.querySelectorAll('tr[id^="check-"]')]
    .map(row => [...row.cells].map(cell => cell.innerText.trim().split("\\n")))"""
# Labels are placed by an estimate of their width, so only a browser can tell if they fit.
CUT_OFF_LABELS = """async () => {
    const cut = [], holder = document.body.appendChild(document.createElement("div"));
    for (const image of [...document.images]) {
        const bytes = Uint8Array.from(atob(image.src.split(",")[1]), one => one.charCodeAt(0));
        const svg = new DOMParser().parseFromString(
            new TextDecoder().decode(bytes), "image/svg+xml").documentElement;
        holder.replaceChildren(svg);
        const frame = svg.getBoundingClientRect();
        for (const text of svg.querySelectorAll("text")) {
            const box = text.getBoundingClientRect();
            const out = Math.max(frame.left - box.left, box.right - frame.right,
                frame.top - box.top, box.bottom - frame.bottom);
            if (box.width && out > 2) cut.push(`${image.alt}: ${text.textContent}`);
        }
    }
    return cut;
}"""


@pytest.fixture
def opened(browser, reported):
    """Opens a study's report on a phone, and fails on any request or complaint."""
    page, troubles = browser.new_page(viewport={"width": 400, "height": 800}), []

    def visit(name):
        address = (reported(name).folder / "reports/report.html").as_uri()

        def note(request):
            if request.url != address and not request.url.startswith("data:"):
                troubles.append(request.url)

        page.on("request", note)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("dialog", lambda dialog: (troubles.append("a script ran"), dialog.dismiss()))
        page.goto(address)
        return page

    yield visit
    page.close()
    assert troubles == []


def number(text):
    value = float(text.replace(",", "").replace("−", "-").replace("€", "").removesuffix("%"))
    return value / 100 if text.endswith("%") else value


def as_shown(value):
    return pytest.approx(value, abs=5.1e-4, rel=5.1e-4)


@pytest.mark.parametrize("name", BUILDERS)
def test_it_opens_offline_whole_and_fits_a_phone_and_paper(opened, reported, name):
    page = opened(name)
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(list((reported(name).folder / "plots/report").iterdir())) > 10
    assert min(widths) > 0
    check_page(page)
    page.set_viewport_size({"width": 688, "height": 800})  # A4, less its margins.
    page.check(".choice input")
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
    assert page.evaluate(CUT_OFF_LABELS) == []


@pytest.mark.parametrize("name", ["loans", "awkward", "prices", "classes"])
def test_its_figures_are_those_in_metrics(opened, reported, name):
    page, study = opened(name), reported(name)
    summary, models = study.json("metrics/summary.json"), study.json("metrics/models.json")
    champion = page.evaluate(TABLE, "The champion in full")
    for part, column in (("cv", 1), ("test", 2)):
        shown = [number(row[column][0]) for row in champion]
        assert shown == as_shown([value for key, value in summary[part].items() if key in METRICS])
    metric = study.json("models/selected/selection.json")["metric"]
    board = page.evaluate(TABLE, "Leaderboard")
    assert {row[0][0] for row in board} | {"blend"} == set(models)
    for (model, _), (cv, *_), (test, *_), *_ in board:
        figures = models[model].get("calibrated", models[model])
        assert [number(cv), number(test)] == as_shown([figures[p][metric] for p in ("cv", "test")])
    checks = study.json("metrics/validation.json")["checks"].values()
    shown = [(row[0][0], row[1][0]) for row in page.evaluate(CHECKS)]
    worst_first = sorted(checks, key=lambda check: -STATUSES.index(check["status"]))
    assert shown == [(one["title"], one["status"].replace("_", " ")) for one in worst_first]
    rows = study.json("metrics/data.json")["rows"]
    account = {row[0][0]: number(row[1][0]) for row in page.evaluate(TABLE, "Where every row went")}
    assert (account["Training"], account["Test"], account["Read"]) == (
        rows["train"],
        rows["test"],
        rows["read"],
    )


def test_the_first_screen_and_the_strategy_table_follow_the_metrics(opened, reported):
    page, study = opened("loans"), reported("loans")
    test = study.json("metrics/summary.json")["test"]
    auc, recall, *_ = page.locator(".tiles b").all_inner_texts()
    assert [number(auc), number(recall)] == as_shown([test["roc_auc"], test["recall"]])
    caught, alarms, missed, rest = map(number, page.locator(".key b").all_inner_texts())
    assert caught + alarms + missed + rest == 1000
    assert 3 * missed + alarms == pytest.approx(1000 * test["cost"], abs=4)
    decision = study.json("metrics/decision.json")
    marked = page.locator('table[aria-label^="Strategy table, in cross"] .marked td')
    threshold, flagged, *_, cost, saved, _ = map(number, marked.all_inner_texts())
    outcome = decision["outcome"]
    assert [threshold, flagged, cost / 1000, saved / 1000] == as_shown(
        [
            decision["threshold"],
            *map(outcome.get, ["flagged", "cost", "saving_against_approving_all"]),
        ]
    )


def test_the_strategy_table_has_round_cut_offs(opened):
    rows = opened("loans").evaluate(TABLE, "Strategy table, in cross-validation")
    assert {"10%", "15%", "20%", "25%", "30%"} <= {row[0][0] for row in rows}


@pytest.mark.parametrize("name", ["useless", "stale"])
def test_a_useless_model_is_called_so_and_its_finding_leads_to_its_check(opened, name):
    page = opened(name)
    assert page.inner_text(".verdict b") == "Can this model be used? No."
    page.locator(".problem a", has_text="Better than guessing").click()
    assert page.inner_text("tr:target").startswith("Better than guessing")
    page.locator("tr:target a").click()
    assert page.inner_text("#champion:target + .table b") == "How good the champion is"


def test_the_appendix_keeps_the_detail_and_is_printed_only_on_request(opened):
    page = opened("loans")
    page.locator("#why .links a", has_text="not the champion").first.click()
    detail = page.locator("#appendix :target + .detail")
    assert detail.is_visible()
    page.emulate_media(media="print")
    assert not detail.is_visible()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 13
    page.evaluate("document.querySelector('.choice input').checked = true")
    assert detail.is_visible()


def test_the_authors_notes_are_placed_as_text(opened):
    page = opened("loans")
    assert page.locator("#notes .contents a").all_inner_texts() == ["Purpose", "Approvals"]
    assert page.inner_text("#notes strong") == "synthetic"
    assert "<script>alert(1)</script> [Picture not shown: the logo]" in page.inner_text("#notes")
    assert page.locator("script, #notes img").count() == 0


def test_markup_in_a_label_shows_as_typed(opened):
    page = opened("awkward")
    assert page.locator("h1").all_inner_texts() == ["<h1>Gifts</h1>"]
    assert LABELS["debt"] in page.locator("#summary").inner_text()
    assert page.locator("script").count() == 0
