"""``crlbench run``."""

import traceback
from typing import Any

import click

from crlbench._cli.options import (
    jobs_option,
    out_option,
    plugin_option,
    resume_option,
    seeds_option,
    set_option,
    suites_option,
    tasks_option,
    timeout_option,
)


@click.command()
@tasks_option
@suites_option
@click.option(
    "--method",
    "methods",
    metavar="SPEC",
    multiple=True,
    help="name or name[key=value,...]. May be repeated. By default, all installed methods but the slow ones.",
)
@click.option(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Add a metric that is on request. May be repeated.",
)
@seeds_option
@click.option("--first-seed", metavar="K", default=0, help="Start at seed K, on a board of its own.")
@set_option
@out_option
@jobs_option
@timeout_option
@click.option("--force", is_flag=True, help="Redo the stored runs of bundled code too.")
@resume_option
@click.option(
    "--sealed", is_flag=True, help="Draw new seeds in secret, and record them once the fits have ended."
)
@click.option("--keep", is_flag=True, help="Store each run's encoder and its output beside its record.")
@click.option(
    "--debug", is_flag=True, help="Fit in this process, stop at the first exception, and store nothing."
)
@plugin_option
@click.option("--json", "json_", is_flag=True, help="Print the records instead of the boards.")
@click.option("--shard", metavar="I/N", help="Run the I-th of N parts of the plan. `merge` joins them.")
@click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler.")
@click.pass_context
def run(
    context: click.Context,
    /,
    methods: tuple[str, ...],
    assignments: tuple[str, ...],
    json_: bool,
    debug: bool,
    **options: Any,
) -> None:
    """Run methods on tasks, store the records, and write the boards."""
    from crlbench._errors import InputError
    from crlbench._running.execute import execute
    from crlbench._running.request import Request
    from crlbench._text.escaping import one_line
    from crlbench._text.values import parse_assignment

    request = Request.of(
        methods=methods or None, overrides=dict(map(parse_assignment, assignments)), **options
    )
    if debug:
        from crlbench._authoring import evaluating

        if request.scheduler or request.timeout or request.keep or request.sealed:
            raise InputError(
                "--debug fits here and stores nothing, so leave out --scheduler, --timeout, --keep and --sealed."
            )
        try:
            records = list(evaluating.debug(request))
        except InputError:
            raise
        except (Exception, SystemExit):
            traceback.print_exc()
            context.exit(1)
        _show(records, records, json_=json_)
        return
    result = execute(request)
    _show(result.asked, result.on_boards, json_=json_)
    if failed := sum(record.failed for record in result.asked):
        logs = f"Logs: {request.out / 'records'}. --debug stops at the first exception."
        click.echo(f"{failed} of {len(result.asked)} runs failed. {logs}", err=True)
    if result.reused:
        click.echo(f"Reused {result.reused} of {len(result.asked)} runs.", err=True)
    if result.left_out:
        click.echo(
            f"Slow, so left out unless named or listed by the task: {one_line(', '.join(result.left_out))}.",
            err=True,
        )
    if not json_:
        click.echo(
            f"Boards: {request.out / 'README.md'}. `crlbench compare` adds the published baselines.", err=True
        )
    context.exit(1 if failed else 0)


def _show(asked: list[Any], on_boards: list[Any], *, json_: bool) -> None:
    """It imports the reports only now, so that the workers need not wait for them."""
    from crlbench._reports.publish import board_summary
    from crlbench._results.frames import as_json

    click.echo(as_json(asked) if json_ else board_summary(on_boards))
