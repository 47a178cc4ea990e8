"""What must hold of any page in a browser, on a wide screen and on a phone."""

_BROKEN_LINKS = """[...document.querySelectorAll('a[href^="#"]')].map(link => link.hash.slice(1))
    .map(decodeURIComponent)
    .filter(name => document.querySelectorAll(`#${CSS.escape(name)}`).length != 1)"""
_WITHOUT_EVIDENCE = """[...document.querySelectorAll('tr[id^="check-"]:has(.fail, .watch)')]
    .filter(row => !row.querySelector('a')).map(row => row.id)"""
_VERDICTS_OFF_SCREEN = """[...document.querySelectorAll('.stacks .badge, .badge.fail, .verdict')]
    .filter(one => one.getBoundingClientRect().right > innerWidth).map(one => one.innerText)"""
# After a swipe to its end, a table still shows the name of each row.
_NAMES_LOST = """[...document.querySelectorAll('.table .scroll')].filter(frame => {
    frame.scrollLeft = frame.scrollWidth;
    const lost = frame.querySelector('td').getBoundingClientRect().left < 0;
    frame.scrollLeft = 0;
    return lost;
}).map(frame => frame.firstElementChild.ariaLabel)"""
# A chart fits the screen, and a table that does not says so.
_CUT_IN_SILENCE = """[...document.querySelectorAll('figure')].filter(figure => {
    const frame = figure.querySelector('.scroll'), caption = figure.querySelector('figcaption');
    const says = getComputedStyle(caption, '::after').content.includes('Swipe');
    return frame && frame.scrollWidth > frame.clientWidth + 1 && !says;
}).map(figure => figure.querySelector('b').textContent)"""


def check_page(page):
    assert page.evaluate(_BROKEN_LINKS) == []
    assert page.evaluate(_WITHOUT_EVIDENCE) == []
    for width in (1280, 400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(_VERDICTS_OFF_SCREEN) == []
        first = page.locator(".verdict").bounding_box()
        assert first["y"] + first["height"] < 800
    assert page.evaluate(_NAMES_LOST) == page.evaluate(_CUT_IN_SILENCE) == []
