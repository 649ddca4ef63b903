"""The index: the overall ranking, the open tasks, and who leads on each."""

import re

import pytest

from crlbench._reports.board import make_boards
from crlbench._reports.groups import Groups
from crlbench._reports.markdown.index import index_page
from crlbench._reports.overview import Overview
from crlbench._reports.wording import task_order
from crlbench._results.record import Ranking, Scale
from crlbench._tasks.core import CORE, TRACKS
from reports.fabricated import board, info, ranked_by, record, runs, tables

ENDS = {"raw": [0.5] * 3, "supervised": [1.0] * 3}


def overviews(records):
    return sorted(map(Overview.of, make_boards(records)), key=lambda own: task_order(own.task, own.info))


def index(records):
    return index_page(boards := overviews(records), Groups.of(boards))[0]


def test_suites_come_in_order_and_only_standard_tasks_are_in_them():
    scores = {"a": [0.6] * 3} | ENDS
    text = index(
        [
            *board("t1", scores, suite="another"),
            *board("t2", scores, suite="real"),
            *board("d10", scores, suite="paper"),
            *board("d6", scores, suite="paper"),
            *board("mine", scores, suite="paper", source="mine.toml"),
            *board("d6-less", scores | {"a": [1.0] * 3}, overrides={"samples": 5}),
        ]
    )
    assert re.findall(r"^## (.*)", text, re.MULTILINE) == [
        *("Overall ranking", "Open tasks", "Suite `paper`", "Suite `real`", "Suite `another`"),
        *("Other tasks", "Variants", "Notes"),
    ]
    ranking, _, paper, *_ = tables(text)
    assert [row["Task"] for row in paper] == ["[d6](d6.md)", "[d10](d10.md)"]
    assert (ranking[0]["Overall"][:11], ranking[0]["Tasks scored"]) == ("**0.200** [", "5/5")


@pytest.mark.parametrize(
    ("scores", "state", "best"),
    [
        ({"a": [0.97] * 3}, "solved", "**0.970**"),
        ({"a": [0.969] * 3}, "open", "**0.969**"),
        ({"a": [1, 1, "error"]}, "open", "–"),
        ({"a": [0.4] * 3}, "open", "0.400‡"),
        ({"a": [0.49] * 3, "supervised": [0.45] * 3}, "open", "0.490‡"),
        ({"a": [0.6] * 3, "supervised": [0.45] * 3}, "open", "**0.600**"),
        ({"a": [0.7] * 3, "raw": [-9.0] * 3}, "solved", "**0.700**"),
        ({"a": [0.69] * 3, "raw": [-9.0] * 3}, "open", "**0.690**"),
    ],
)
def test_open_or_solved_and_no_bold_behind_raw(scores, state, best):
    text = index(board("x", ENDS | scores))
    [row] = tables(text)[-1]
    assert (row["State"], row["Best"]) == (state, best)
    assert ("## Open tasks" in text) == (state == "open")
    assert ("`supervised` is worse than `raw`" in text) == ("supervised" in scores)


def test_the_ceiling_is_the_one_that_the_task_names():
    scores = {"a": 0.9, "raw": 0.5, "supervised": 0.8, "supervised-neural": 1.0}
    text = index(
        [record(m, 0, score, ranking=Ranking(ceiling="supervised-neural")) for m, score in scores.items()]
    )
    ranking, _, [row] = tables(text)
    assert (ranking[0]["Overall"], row["State"], row["Ceiling"]) == ("**0.800**", "open", "1.000")


def test_a_sweep_is_averaged_only_over_all_its_points():
    task = info(sweep={"n": [1, 2]}, seeds=1)
    scores = [("a", 1, 0.9), ("a", 2, 0.5), ("b", 1, 1.0), ("raw", 1, 0.8)]
    text = index([record(method, 0, score, point={"n": n}, task_info=task) for method, n, score in scores])
    [row] = tables(text)[-1]
    assert [row[key] for key in ("Task", "Best method", "Best", "raw")] == [
        *("[toy](toy.md) (2 points)", "a", "**0.700**", "1/2 ok")
    ]


def test_the_lowest_is_best_where_lower_is_better_and_a_departure_is_marked():
    scale = Scale(higher_is_better=False, range=(0, None))
    records = ranked_by("edits", {"b": [9, 9, 9], "raw": [4, 4, 4], "supervised": [0, 0, 0]}, scale)
    text = index([*records, *ranked_by("edits", {"a": [1, 1, 1]}, scale, score_departure="Ours differs.")])
    ranking, _, [row] = tables(text)
    assert [(own["Method"], own["Overall"].split()[0]) for own in ranking] == [
        ("a §", "**0.750**"),
        ("b", "0.000"),
    ]
    assert (row["Best method"], row["Best"], row["State"]) == ("a §", "**1.0**", "open")
    assert "§ `a`: Ours differs." in text
    assert "`edits` (lower is better)" in text


def test_the_curve_against_latents_takes_only_boards_that_differ_in_nothing_else():
    records = [
        *board("d10", {"a": [0.2, 0.4]}, latents=10, suite="paper"),
        *board("d3", {"a": [0.8, 1.0]}, latents=3, suite="paper"),
        *board("d6", {"a": [1.0, "error"]}, latents=6, suite="paper"),
        *runs("a", [0.5], task_info=info(suite="paper"), task_definition={"latents": 4, "scm": "other"}),
    ]
    _, [picture] = index_page(boards := overviews(records), Groups.of(boards))
    strict, plain = picture.draw().axes
    assert [text.get_text() for text in plain.get_xticklabels()] == ["3", "6", "10"]
    assert (strict.get_ylabel(), plain.get_ylabel()) == ("mcc_strict", "mcc")
    assert strict.lines[0].get_ydata().tolist() == [0.8, 1.0, 0.2, 0.4]
    assert plain.lines[0].get_ydata().tolist() == [0.9, 1.0, 0.6, 0.7]


def test_boards_of_different_versions_are_pointed_out():
    text = index([record("a", 0, 0.5, task=f"t{n}", metric_versions={"mcc_strict": n}) for n in "12"])
    assert "The tasks differ in the version of `mcc_strict`." in text


def test_the_index_opens_with_core_only_where_all_its_tasks_are():
    scores = {"a": [0.6] * 3} | ENDS
    core = [run for task in CORE.tasks for run in board(task, scores, suite="paper")]
    other = board("other", scores | {"a": [0.5] * 3}, suite="paper")
    text = index(core + other)
    assert re.findall(r"^## (.*)", text, re.MULTILINE)[:2] == [
        "Ranking on crlbench core 1",
        "Open tasks",
    ]
    on_core, members, *_ = tables(text)
    assert (on_core[0]["Overall"][:9], len(members)) == ("**0.200**", 10)
    assert "crlbench core" not in index([run for run in core + other if run.task != "shapes-d6"])


def test_whole_tracks_lead_the_index_and_no_score_spans_them():
    tasks = {*CORE.tasks, *TRACKS[0].tasks, *TRACKS[2].tasks}
    text = index([run for task in tasks for run in board(task, {"a": [0.6] * 3} | ENDS, suite="paper")])
    titles = [title for title in re.findall(r"^## (.*)", text, re.MULTILINE) if "anking" in title]
    assert titles == [f"Ranking on {track.title}" for track in TRACKS[::2]]
