"""Which runs a request means, and which of them are already stored. Nothing here generates data."""

import secrets
import time
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from crlbench._contracts.methods import about_of
from crlbench._data.streams import FIRST_SEALED
from crlbench._errors import InputError, logger
from crlbench._registry.catalogue import Catalogue
from crlbench._registry.documentation import prose
from crlbench._registry.parameters import checked_arguments
from crlbench._registry.sources import version_of
from crlbench._registry.specs import MethodSpec, given_method, resolve_method
from crlbench._results.record import ON_EVERY_BOARD, Key, MethodInfo, PluginInfo, run_key
from crlbench._results.store import Store
from crlbench._running.boards import PlannedBoard, plan_board
from crlbench._running.jobs import Job, PlannedMethod
from crlbench._running.journal import Journal
from crlbench._running.request import Request
from crlbench._running.reuse import Reuse
from crlbench._tasks.files import suite_tasks
from crlbench._tasks.loading import load_task
from crlbench._tasks.schema import MOST_SEEDS


@dataclass
class Plan:
    boards: dict[str, PlannedBoard]
    from_suites: set[str]  # The boards that were not asked for by name.
    keys: list[Key] = field(default_factory=list)  # Of every run, in a fixed order.
    jobs: list[Job] = field(default_factory=list)
    left_out: list[str] = field(
        default_factory=list
    )  # The methods that some board lacks for want of naming them.
    reuse: Reuse | None = None


def make_plan(request: Request, store: Store | None) -> Plan:
    """Without a store every run is missing. Then, and on sealed seeds, a slow ceiling is left out."""
    began, catalogue = time.time(), Catalogue(request.plugins)
    plan = Plan(*_boards(request, catalogue))
    rows = _rows(request, plan, catalogue, slow_ceilings=store is not None and not request.sealed)
    first_seed = (
        FIRST_SEALED + secrets.randbelow(FIRST_SEALED - MOST_SEEDS) if request.sealed else request.first_seed
    )
    shard, shards = request.shard_numbers()
    draws = [
        (board, point, first_seed + index)
        for board in plan.boards.values()
        for point in board.task.points
        for index in range(request.seeds or board.info.seeds)
    ][shard - 1 :: shards]
    plan.keys = [
        run_key(b.name, name, point.values, seed) for b, point, seed in draws for name in rows[b.name]
    ]
    if store:
        journal = Journal(
            store.folder, (sorted(plan.keys), sorted(request.metrics), request.force, request.keep)
        )
        plan.reuse = Reuse(request, store, plan.boards, catalogue, journal)
        for other in plan.reuse.stored.values():
            if other.external and other.method in rows.get(other.task, ()):
                raise InputError(
                    f"the board {other.task} has external scores named {other.method!r}, which a run would replace. "
                    f"Choose another --out, or delete {store.path(other).parent}."
                )
    for board, point, seed in draws:
        methods = (
            plan.reuse.remaining(board, point, seed, m) if plan.reuse else m
            for m in rows[board.name].values()
        )
        if pending := list(filter(None, methods)):
            options = {"timeout": request.timeout, "planned_at": began, "results": request.out.resolve()}
            plan.jobs.append(board.job(point, seed, *pending, sealed=request.sealed, **options))
    return plan


def _boards(request: Request, catalogue: Catalogue) -> tuple[dict[str, PlannedBoard], set[str]]:
    from_suites = [name for suite in request.suites for name in suite_tasks(suite, catalogue)]
    boards: dict[str, PlannedBoard] = {}
    named = set()
    for index, source in enumerate([*request.tasks, *from_suites]):
        board = plan_board(
            load_task(source, catalogue, request.overrides), catalogue, request.first_seed, request.metrics
        )
        earlier = next(
            (other for name, other in boards.items() if name.casefold() == board.name.casefold()), board
        )
        if earlier.definition != board.definition:
            raise InputError(
                f"the tasks {earlier.task.source} and {source} are both named {board.info.name!r}. Rename one."
            )
        boards.setdefault(board.name, board)
        if index < len(request.tasks):
            named.add(board.name)
    return dict(sorted(boards.items())), boards.keys() - named


def _rows(
    request: Request, plan: Plan, catalogue: Catalogue, *, slow_ceilings: bool
) -> dict[str, dict[str, PlannedMethod]]:
    """Each board's methods by name. The references come first: they are quick, and imports go on meanwhile."""
    planned = cache(lambda spec: plan_method(resolve_method(spec, catalogue)))
    chosen = _unnamed(catalogue) if request.methods is None else _named(request.methods, catalogue)
    rows = {}
    for name, board in plan.boards.items():
        task, methods = board.task.task, chosen
        if request.methods is None:
            methods = [method for method in chosen if method.name not in task.slow_methods]
            methods += map(planned, task.suite_methods if name in plan.from_suites else ())
        references = list(map(planned, ON_EVERY_BOARD))
        if slow_ceilings or not planned(task.ceiling).about.on_request:
            references.append(planned(task.ceiling))
        rows[name] = {method.name: method for method in (*references, *methods)}
    for name, entry in catalogue.entries("methods").items() if request.methods is None else ():
        if any(name not in row for row in rows.values()):
            plan.left_out.append(name)
            if not entry.plugin.bundled:
                logger.warning("the %s does not run on every task unless --method names it.", entry)
    return rows


def _named(methods: list[Any], catalogue: Catalogue) -> list[PlannedMethod]:
    found: dict[str, PlannedMethod] = {}
    for item in methods:
        label, given = item if isinstance(item, tuple) else (None, item)
        method = plan_method(resolve(label, given, catalogue, stored=True))
        other = found.setdefault(method.name, method)
        if (other.parameters, other.plugin) != (method.parameters, method.plugin):
            raise InputError(
                f"two methods are named {method.name!r}. Label them, as in {{'a': one, 'b': two}}."
            )
    return list(found.values())


def _unnamed(catalogue: Catalogue) -> list[PlannedMethod]:
    found = []
    for name, entry in catalogue.entries("methods").items():
        try:
            if not about_of(entry.load()).on_request:
                found.append(
                    plan_method(MethodSpec(entry, checked_arguments(entry, {}), plugins=catalogue.outside))
                )
        except InputError as error:
            logger.warning("the method %r is left out: %s", name, error)
    return found


def resolve(label: object, given: object, catalogue: Catalogue, *, stored: bool) -> MethodSpec:
    """A spec, a class or an object. On a board, the last two cannot pass for an installed method."""
    if isinstance(given, str) and label in (None, given):
        return resolve_method(given, catalogue)
    if not (label is None or (isinstance(label, str) and label.strip())):
        raise InputError(f"a method's label must be text, not {label!r}.")
    if isinstance(given, str):
        spec = replace(resolve_method(given, catalogue), label=label)
    else:
        spec = given_method(label, given, catalogue, stored=stored)
    if stored and (name := spec.canonical.partition("[")[0].strip()) in catalogue.method_names:
        raise InputError(
            f"the name {name!r} is taken. Give yours a label of its own, as in {{'mine': method}}."
        )
    return spec


def plan_method(spec: MethodSpec, *, hashed: bool = True) -> PlannedMethod:
    about, parameters, plugin = about_of(spec.entry.load()), spec.parameters(), spec.entry.plugin
    device = given if isinstance(given := parameters.get("device"), str) else "gpu" if about.gpu else "cpu"
    return PlannedMethod(
        name=spec.canonical,
        spec=spec,
        parameters=parameters,
        about=about,
        info=MethodInfo(
            summary=prose(spec.entry.load()),
            takes=[kind.kind for kind in about.takes],
            module=str(getattr(spec.entry.load(), "__module__", "")) * plugin.bundled,
            **{key: str(getattr(about, key) or "") for key in ("assumes", "cite", "code", "departures")},
        ),
        plugin=PluginInfo(
            name=plugin.name,
            distribution=plugin.distribution,
            version=plugin.version,
            source_hash=version_of(spec.entry) if hashed else "",
            file=plugin.name if plugin.file else None,
        ),
        device="cpu" if device.partition(":")[0].lower() == "cpu" else device,
    )
