"""The published site's files: every figure against the records, and every link."""

import csv
import json
import re
from collections import defaultdict
from functools import cache
from statistics import fmean, stdev
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from crlbench._results.published import published_records
from crlbench._tasks.core import FROZEN
from harness import ROOT

SITE = ROOT / "leaderboards"


@cache
def parsed(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def pages(kind):
    return [parsed(path) for path in sorted((SITE / "site" / kind).glob("*.html"))]


def title(page):
    return page.title.text.removesuffix(" · crlbench")


def lines(table):
    """For each row: the name in its first cell, and the other cells by their headings."""
    headings = [cell.find(string=True) for cell in table.thead.find_all("th")][1:]
    for row in table.tbody.find_all("tr"):
        yield row.th.a.text, dict(zip(headings, row.find_all("td"), strict=True))


def shows(cell, value):
    """Whether the cell starts with the value, to the digits that it prints. Without a value it prints none."""
    printed = re.match(
        r"-?\d+\.(\d+)(e[-+]\d+)?", cell if isinstance(cell, str) else cell.find(string=True) or ""
    )
    if value is None or not printed:
        return value is None and not printed
    return abs(float(printed[0]) - value) <= 0.5001 * float(f"1{printed[2] or ''}") / 10 ** len(printed[1])


class Scores:
    """Worked out from the records with none of the reports' code."""

    def __init__(self):
        self.runs, self.ranking, self.extent = defaultdict(list), {}, defaultdict(set)
        for run in published_records():
            if not run.sealed:
                self.runs[run.task, run.method].append(run)
                self.ranking[run.task] = run.ranking
                self.extent[run.task].add(run.key[2:])

    def mean(self, task, method, metric=None):
        metric = metric or self.ranking[task].metric
        values = [run.metrics[metric] for run in self.runs[task, method] if metric in run.metrics]
        return fmean(values) if len(values) == len(self.extent[task]) else None

    def ends(self, task, metric=None):
        return self.mean(task, "raw", metric), self.mean(task, self.ranking[task].ceiling, metric)

    def overall(self, tasks, method):
        shares = []
        for task in tasks:
            (floor, ceiling), own = self.ends(task), self.mean(task, method)
            if (ceiling > floor) == self.ranking[task].scale().higher_is_better:
                shares.append(0 if own is None else min(max((own - floor) / (ceiling - floor), 0), 1))
        return fmean(shares)


def check_task_pages(scores):
    assert {title(page) for page in pages("tasks")} == scores.ranking.keys()
    for page in pages("tasks"):
        task = title(page)
        metric, (_, floor, ceiling) = scores.ranking[task].metric, page.select(".tiles b")
        assert all(map(shows, (floor, ceiling), scores.ends(task)))
        for table in page.select("table.seeds"):
            point = table.parent["aria-label"].removeprefix("Scores").strip()
            wanted = sorted(point.split(", ")) if point else []
            others = table.parent.find_next_sibling("details")
            for method, cells in [*lines(table), *(lines(others.table) if others else ())]:
                runs = scores.runs[task, method]
                runs = [r for r in runs if wanted == sorted(f"{k} = {v}" for k, v in r.point.items())]
                assert runs, (task, point)
                for name, cell in cells.items():
                    values = [run.metrics[name] for run in runs if name in run.metrics]
                    if name.startswith("Seed"):
                        (run,) = (run for run in runs if name == f"Seed {run.seed}")
                        assert shows(cell, run.metrics.get(metric)), (task, method, name)
                    elif "±" in cell.text:
                        assert shows(cell, fmean(values)), (task, method, name)
                        assert shows(cell.text.partition("± ")[2], stdev(values))
        address = page.select_one("a[download$='.csv']")["href"]
        for row in csv.DictReader(unquote(address.partition(",")[2]).splitlines()):
            if not row["point"] and row["mean"]:
                assert float(row["mean"]) == pytest.approx(scores.mean(task, row["method"].lstrip("'")))


def check_rankings(scores):
    for page in pages("suites"):
        tasks = [cell.a.text for cell in page.select(".grid th.task")]
        for method, cells in lines(page.select_one(".grid")):
            assert shows(cells["Overall"], scores.overall(tasks, method)), (title(page), method)
            assert all(shows(cells[task], scores.mean(task, method)) for task in tasks), (title(page), method)
        for end, row in enumerate(page.select(".grid tfoot tr")):
            assert all(map(shows, row.select(".score"), (scores.ends(task)[end] for task in tasks)))
    podiums = parsed(SITE / "index.html").select(".podium")
    assert [table["data-suite"] for table in podiums] == list(FROZEN)[:4]
    for table in podiums:
        for row in table.tbody.find_all("tr"):
            assert shows(row.b, scores.overall(FROZEN[table["data-suite"]].tasks, row.a.text))


def check_lists_of_tasks(scores):
    checked = 0
    for page in (
        *pages("methods"),
        *pages("suites"),
        parsed(SITE / "index.html"),
        parsed(SITE / "site/tasks.html"),
    ):
        for table in (table for table in page.find_all("table") if table.th.text == "Task"):
            for task, cells in lines(table):
                assert all(map(shows, (cells["Floor"], cells["Ceiling"]), scores.ends(task)))
                whose = {"Score": title(page)}
                whose |= {
                    k: cells[v].a.text
                    for k, v in (("Best", "Leader"), ("Best other", "By"))
                    if k in cells and cells[v].a
                }
                assert all(shows(cells[k], scores.mean(task, m)) for k, m in whose.items() if k in cells)
                checked += 1
    assert checked > 500


def check_the_comparing_page(scores):
    data = json.loads((SITE / "site/data.js").read_text("utf-8").partition(" = ")[2].rstrip(";\n"))
    names = [method["name"] for method in data["methods"]]
    for task in data["tasks"]:
        for metric, cells in task["columns"]:
            for place, name in enumerate(names):
                assert shows(cells.get(str(place), [""])[0], scores.mean(task["name"], name, metric))
    for suite in data["suites"]:
        tasks = [data["tasks"][place]["name"] for place in suite["tasks"]]
        for place, (text, *_) in dict(suite["overall"])[""].items():
            assert shows(text, scores.overall(tasks, names[int(place)]))


def check_links():
    for path in (SITE / "index.html", *(SITE / "site").rglob("*.html")):
        for element in parsed(path).select("[href], [src]"):
            address = urlsplit(element.get("href") or element["src"])
            if address.scheme:
                assert address.scheme == "data" or element.name == "a", "it would load from elsewhere"
                continue
            assert not address.path.startswith("/"), "it would break under a sub-path"
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.is_file() and target.is_relative_to(SITE), (path, address)
            if address.fragment and target.name != "compare.html":
                assert f'id="{address.fragment}"' in target.read_text("utf-8"), (path, address)


def test_every_figure_and_link():
    """One test, since each process that ran a part would parse the pages again."""
    scores = Scores()
    check_task_pages(scores)
    check_rankings(scores)
    check_lists_of_tasks(scores)
    check_the_comparing_page(scores)
    check_links()


def test_the_front_page_is_light():
    assert (
        sum((SITE / name).stat().st_size for name in ("index.html", "site/site.css", "site/site.js"))
        < 300_000
    )
