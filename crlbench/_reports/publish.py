"""Keeping a folder's pages in step with its records."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

from crlbench._reports.board import Board, make_boards
from crlbench._reports.figures.curves import sweep_picture
from crlbench._reports.figures.graphs import graphs_picture
from crlbench._reports.figures.picture import Picture
from crlbench._reports.figures.sample import images_picture, sample_picture
from crlbench._reports.figures.strips import strips_picture
from crlbench._reports.figures.trajectories import trajectories_picture
from crlbench._reports.generated import Bundle, is_foreign, orphans, refuse_foreign, remove
from crlbench._reports.groups import Groups
from crlbench._reports.html.addresses import FRONT
from crlbench._reports.html.site import site_pages
from crlbench._reports.html.task import task_pages
from crlbench._reports.latex.board import latex_page
from crlbench._reports.markdown.board import board_excerpt, board_page
from crlbench._reports.markdown.index import index_page
from crlbench._reports.overview import Overview
from crlbench._reports.wording import task_order
from crlbench._results import merging
from crlbench._results.atomic import write_atomically
from crlbench._results.record import Record
from crlbench._results.store import Store
from crlbench._text.escaping import one_line
from crlbench._text.file_names import file_stem

_INDEX = "README.md"
_CACHE = ".cache"


def update_pages(out: Path, boards: Collection[str]) -> list[Record]:
    """Under the folder's lock, write the index and the pages of these boards. Return the boards' records.

    Another board is read only if its records have changed since its pages were written.
    """
    store, asked = Store(out), set(map(file_stem, boards))
    with store.lock():
        # Taken before the reading, so that a record which arrives meanwhile counts as a change.
        signatures = {stem: store.signature(stem) for stem in store.stems()}
        known = [Overview.read(out / _CACHE / f"{s}.json", signatures[s]) for s in signatures.keys() - asked]
        rest = {file_stem(overview.task): overview for overview in known if overview}
        records = [record for stem in signatures if stem not in rest for record in store.load_stem(stem)]
        _write(out, make_boards(records), signatures, list(rest.values()))
    return sorted((record for record in records if record.task in boards), key=lambda record: record.key)


def rewrite_pages(out: Path, *, pack: bool = False) -> str:
    """Write every page, and delete those that have no records. Return the boards' excerpts."""
    store = Store(out)
    with store.lock():
        signatures = {stem: store.signature(stem) for stem in store.stems()}
        boards = make_boards(records := store.load_some())
        for name in orphans(out, _write(out, boards, signatures, [])):
            remove(out, name)
        if pack:
            store.pack(records)
    return "\n\n".join(map(board_excerpt, boards))


def check_pages(out: Path) -> list[str]:
    """One sentence for each page that does not follow from the records, and for each missing figure."""
    store = Store(out)
    boards = make_boards(store.load_some())
    bundles = _bundles(out, boards, [Overview.of(board) for board in boards])
    pages = (one_line(name) for name in orphans(out, bundles) if not name.endswith(".png"))
    return [
        *(f"{path} cannot be read." for path in store.unreadable),
        *(problem for bundle in bundles for problem in bundle.problems(out)),
        *(f"{name} is a generated page with no records behind it." for name in pages),
    ]


def merge(sources: Sequence[Path], out: Path) -> int:
    """Copy the records of the sources' boards into ``out``, and write its pages. Return how many were new."""
    offered, target = merging.offers(sources), Store(out)
    check_replaceable(out, tasks := {record.task for record, _ in offered})
    target.check_writable()
    new = merging.accept(offered, target)
    update_pages(out, tasks)
    return new


def check_replaceable(out: Path, tasks: Collection[str]) -> None:
    """Raise ``InputError`` if the index or a board of these tasks would replace somebody's own file."""
    refuse_foreign(out, [_INDEX], [])
    for stem in map(file_stem, tasks):
        refuse_foreign(out, [f"{stem}.md", f"{stem}.tex"], [f"figures/{stem}.png"])


def board_summary(records: Sequence[Record]) -> str:
    """Each board's title, tables and failures as Markdown, for the terminal."""
    return "\n\n".join(map(board_excerpt, make_boards(records)))


def board_pictures(board: Board) -> list[Picture]:
    """The scores, as strips or for a sweep as curves, and the sample of data if a record has one."""
    stem = f"figures/{file_stem(board.task)}"
    # No plain stem holds a plus, and the others end in a hash, so this name is no other board's.
    pictures = [
        graphs_picture(board, f"{stem}+graphs.png"),
        trajectories_picture(board, f"{stem}+trajectories.png"),
        sample_picture(board, f"{stem}+sample.png"),
        images_picture(board, f"{stem}+images.png"),
    ]
    if any(board.ranking.metric in record.metrics for record in board.records):
        pictures.insert(
            0, (strips_picture if len(board.points) == 1 else sweep_picture)(board, f"{stem}.png")
        )
    return list(filter(None, pictures))


def _write(out: Path, boards: list[Board], signatures: dict[str, str], rest: list[Overview]) -> list[Bundle]:
    overviews = [Overview.of(board, signatures.get(file_stem(board.task), "")) for board in boards]
    bundles = _bundles(out, boards, [*overviews, *rest])
    for bundle in bundles:
        refuse_foreign(out, list(bundle.pages), bundle.figures)
    for bundle in bundles:
        bundle.write(out)
    # These go last: if the command is stopped before, the next one finds the boards changed.
    write_atomically(out / _CACHE / ".gitignore", "*\n")
    for overview in overviews:
        write_atomically(out / _CACHE / f"{file_stem(overview.task)}.json", json.dumps(overview.model_dump()))
    return bundles


def _bundles(out: Path, boards: Sequence[Board], overviews: Sequence[Overview]) -> list[Bundle]:
    """The overviews start with those of these boards."""
    has_site = not is_foreign(out / FRONT)  # A folder may have a site of its owner's.
    bundles = []
    for board, overview in zip(boards, overviews, strict=False):
        stem, pictures = file_stem(board.task), board_pictures(board)
        pages = {f"{stem}.md": board_page(board, pictures), f"{stem}.tex": latex_page(board)}
        bundles.append(Bundle(pages | (task_pages(board, overview, pictures) if has_site else {}), pictures))
    in_order = sorted(overviews, key=lambda overview: task_order(overview.task, overview.info))
    text, pictures = index_page(in_order, groups := Groups.of(in_order))
    bundles.append(Bundle({_INDEX: text}, pictures))
    return [*bundles, Bundle(site_pages(in_order, groups), [])] if has_site else bundles
