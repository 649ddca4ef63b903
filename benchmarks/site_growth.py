"""Time the site's pages for the published records, and for ten times as many: each board again under other names."""

import time

from crlbench._reports.board import make_boards
from crlbench._reports.groups import Groups
from crlbench._reports.html.site import site_pages
from crlbench._reports.html.task import task_pages
from crlbench._reports.overview import Overview
from crlbench._results.published import published_records
from crlbench._results.record import Record


def seconds(records: list[Record]) -> float:
    start = time.process_time()
    overviews = []
    for board in make_boards(records):
        overviews.append(Overview.of(board))
        task_pages(board, overviews[-1], [])
    site_pages(overviews, Groups.of(overviews))
    return time.process_time() - start


if __name__ == "__main__":
    once = published_records()
    tenfold = [run.model_copy(update={"task": run.task + "+" * copy}) for copy in range(10) for run in once]
    seconds(once[:200])  # It compiles the templates.
    before, large, after = map(seconds, (once, tenfold, once))
    small = (before + after) / 2
    print(
        f"{len(once):,} records: {small:.1f} s; ten times as many: {large:.1f} s; ratio {large / small:.1f}"
    )
