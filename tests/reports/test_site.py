"""The site of a user's own results."""

from bs4 import BeautifulSoup

from crlbench._reports.html.addresses import address
from crlbench._reports.publish import check_pages, rewrite_pages, update_pages
from crlbench._results.record import MethodInfo
from reports.browsing import browser_page, rows
from reports.fabricated import board, record, runs, stored

NASTY = """</script><script>top.broken = 1</script>"'<img src=x onerror="top.broken = 1"><!--{{ 7 }}#?/../"""
ENDS = {"raw": [0.5] * 3, "supervised": [1.0] * 3}


def text(folder, path):
    return " ".join(BeautifulSoup((folder / path).read_text("utf-8"), "html.parser").main.text.split())


def test_hostile_names_stay_text(tmp_path):
    says = MethodInfo(summary=f"`{NASTY}`", cite=f"https://a.example/{NASTY}", code="javascript:top.broken=1")
    records = [
        *board(NASTY, ENDS, description=NASTY, credit=NASTY, setting=NASTY, suite=NASTY),
        *runs(NASTY, [0.9] * 3, task=NASTY, more={NASTY: 0.25}, score_departure=NASTY, method_info=says),
        record("__proto__", 0, "error", task=NASTY, message=NASTY),
    ]
    records = [run.model_copy(update={"task_info": records[0].task_info}) for run in records]
    rewrite_pages(stored(folder := tmp_path / "a b#c", records).folder)
    with browser_page() as page:
        for path in folder.rglob("*.html"):
            page.goto(path.as_uri())
            assert path.name == "about.html" or NASTY in page.locator("main").inner_text(), path
            assert not page.locator("img, script:not([src]), a[href^=javascript]").count(), path
            assert page.evaluate("top.broken") is None
        page.goto((folder / address("tasks", NASTY)).as_uri())
        page.get_by_role("link", name="Plot score against time").click()
        page.select_option("#metric", NASTY)
        page.get_by_role("cell", name="0.250").wait_for()
        assert rows(page)[f"{NASTY} departs"] == ["0.250", "1.50"]
        page.locator(".grid tbody a").click()
        assert page.locator("h1").inner_text() == f"{NASTY} departs"


def test_a_method_page_says_where_it_wins_and_why_it_has_no_score(tmp_path):
    says = MethodInfo(takes=["environments"], cite="A paper, arXiv:2311.02695.")
    records = [
        *board("won", ENDS | {"mine": [0.9, 0.91, 0.92], "other": [0.6] * 3}),
        *board("lost", ENDS | {"mine": [0.6, 0.61, 0.62], "other": [0.9] * 3}),
        *board("declined", ENDS | {"mine": ["skipped", "skipped", 0.9]}),
        *board("failed", ENDS | {"mine": ["error", 0.9, 0.9]}),
        *board("untried", ENDS),
        *(run.model_copy(update={"kind": "views"}) for run in board("paired", ENDS)),
    ]
    rewrite_pages(stored(tmp_path, (run.model_copy(update={"method_info": says}) for run in records)).folder)
    page = text(tmp_path, address("methods", "mine"))
    assert page.index("It leads on 1 task") < page.index("won") < page.index("It is behind on 1 task")
    for reason in (
        "Does not apply to 2 of 3 runs: skipped on purpose.declined",
        "1 of 3 runs failed: error on purpose.failed",
        "Not run.untried",
        "Does not apply: takes environments, and these are views.paired",
    ):
        assert reason in page
    assert 'href="https://arxiv.org/abs/2311.02695"' in (tmp_path / address("methods", "mine")).read_text(
        "utf-8"
    )


def test_part_of_a_track_is_not_shown_as_its_ranking(tmp_path):
    rewrite_pages(
        stored(tmp_path, board("singlenode-d10", ENDS | {"mine": [0.9] * 3}, suite="frontier")).folder
    )
    assert "has only 1 of its 8 tasks" in text(tmp_path, address("suites", "core-2-linear"))
    assert "Linear track" not in text(tmp_path, "index.html")


def test_pages_that_are_written_board_by_board_are_those_of_the_whole(tmp_path):
    for task, method in (("x", "alpha"), ("y", "Alpha")):
        stored(tmp_path, board(task, ENDS | {method: [0.7, 0.8, 0.9]}))
        update_pages(tmp_path, [task])
    assert check_pages(tmp_path) == []
    assert len({path.name.lower() for path in (tmp_path / "site/methods").iterdir()}) == 4
