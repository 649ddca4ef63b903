"""The folder of pages."""

import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import pytest

from crlbench import InputError
from crlbench._reports.publish import check_pages, check_replaceable, rewrite_pages, update_pages
from crlbench._results.store import Store
from reports.fabricated import record, runs, stored

TOY = [*runs("a", [0.7, 0.8, 0.9]), *runs("b", [0.6, "error", 0.6]), *runs("raw", [0.5, 0.5, 0.6])]
ZOO = runs("a", [0.3], task="zoo")


def contents(folder):
    paths = (path for pattern in ("[!.]*.*", "figures/*") for path in folder.glob(pattern))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_pages(folder, records):
    stored(folder, records)
    rewrite_pages(folder)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    write_pages(folder, [*TOY, *ZOO])
    return folder


@pytest.fixture
def out(published, tmp_path):
    return shutil.copytree(published, tmp_path / "out")


def test_files_depend_on_the_records_alone(out, tmp_path):
    write_pages(tmp_path / "elsewhere", [*ZOO, *reversed(TOY)])
    assert contents(tmp_path / "elsewhere") == contents(out)
    assert sorted(contents(out)) == [
        *(
            "README.md",
            "figures/toy.png",
            "figures/zoo.png",
            "index.html",
            "toy.md",
            "toy.tex",
            "zoo.md",
            "zoo.tex",
        )
    ]
    assert check_pages(out) == []


def test_a_repeat_touches_no_page(out):
    before = [(out / name).stat().st_ino for name in contents(out)]
    update_pages(out, ["toy"])
    assert [(out / name).stat().st_ino for name in contents(out)] == before


def test_a_new_board_is_written_without_the_slow_imports(tmp_path):
    script = """
import pathlib, sys
from crlbench._reports.publish import update_pages
update_pages(pathlib.Path(sys.argv[1]), ["toy"])
assert not {"matplotlib", "scipy.stats", "pandas"} & sys.modules.keys()
"""
    stored(tmp_path, TOY)
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert "figures/toy.png" in contents(tmp_path)


def test_a_run_reads_another_board_only_if_that_has_changed(tmp_path, monkeypatch):
    write_pages(tmp_path, [*TOY, *ZOO])
    read, load_stem = [], Store.load_stem
    monkeypatch.setattr(Store, "load_stem", lambda store, stem: read.append(stem) or load_stem(store, stem))

    def boards_read():
        read.clear()
        assert update_pages(tmp_path, ["toy"]) == TOY
        found = read.copy()
        assert check_pages(tmp_path) == []
        return found

    assert boards_read() == ["toy"]
    stored(tmp_path, [record("a", 0, 0.4, task="zoo")])
    assert boards_read() == ["toy", "zoo"]
    assert boards_read() == ["toy"]
    (tmp_path / ".cache/zoo.json").write_text('{"task": ')
    assert boards_read() == ["toy", "zoo"]


@pytest.mark.parametrize("name", ["README.md", "index.html", "toy.md", "toy.tex"])
def test_one_changed_digit_is_found_and_repaired(out, name):
    (out / name).write_bytes((out / name).read_bytes().replace(b"0.800", b"0.900", 1))
    [problem] = check_pages(out)
    assert problem.startswith(f"{name} does not follow")
    update_pages(out, ["toy"])
    assert check_pages(out) == []


def test_missing_files_are_found_and_repaired(out, published):
    (out / "figures/toy.png").unlink()
    (out / "zoo.tex").unlink()
    assert [problem.split()[0] for problem in check_pages(out)] == [
        "figures/toy.png",
        "zoo.tex",
    ]
    update_pages(out, ["toy", "zoo"])
    assert contents(out) == contents(published)


def test_line_ends_and_the_bytes_of_pictures_are_not_checked(out, published):
    (out / "toy.md").write_bytes((out / "toy.md").read_bytes().replace(b"\n", b"\r\n"))
    (out / "figures/toy.png").write_bytes(b"another machine's")
    assert check_pages(out) == []
    write_pages(out, [*TOY, *ZOO])
    assert contents(out)["figures/toy.png"] == contents(published)["figures/toy.png"]


def test_new_scores_redraw_their_figure(out, published):
    stored(out, [record("a", 0, 0.4, task="zoo")])
    update_pages(out, ["zoo"])
    changed = {name for name, content in contents(out).items() if content != contents(published)[name]}
    assert changed == {"README.md", "index.html", "zoo.md", "zoo.tex", "figures/zoo.png"}


def test_pages_without_records_are_found_and_only_our_own_removed(out):
    (out / "notes.md").write_text("Mine.")
    shutil.copy(out / "toy.tex", out / "my-table.tex")
    shutil.rmtree(out / "records/zoo")
    update_pages(out, ["toy"])
    found = [problem.split()[0] for problem in check_pages(out)]
    assert found == ["my-table.tex", "site/tasks/zoo.html", "zoo.md", "zoo.tex"]
    write_pages(out, TOY)
    assert not (out / "site/tasks/zoo.html").exists()
    assert sorted(contents(out)) == [
        *("README.md", "figures/toy.png", "index.html", "my-table.tex", "notes.md", "toy.md", "toy.tex")
    ]


@pytest.mark.parametrize("name", ["README.md", "toy.md", "toy.tex", "figures/toy.png"])
def test_a_file_of_the_user_is_never_replaced(tmp_path, name):
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("Mine.")
    with pytest.raises(InputError, match="not generated by crlbench"):
        check_replaceable(tmp_path, ["toy"])
    with pytest.raises(InputError, match="not generated by crlbench"):
        write_pages(tmp_path, TOY)
    assert contents(tmp_path) == {name: b"Mine."}


def test_a_site_of_the_user_stays_and_stops_nothing(tmp_path):
    (tmp_path / "index.html").write_text("Mine.")
    write_pages(tmp_path, TOY)
    assert (contents(tmp_path)["index.html"], check_pages(tmp_path)) == (b"Mine.", [])


def test_our_own_folder_and_a_new_one_are_replaceable(out):
    check_replaceable(out, ["toy", "new"])
    check_replaceable(out / "absent", ["toy"])


@pytest.mark.parametrize("task", ["../../up (1)\n--> <b>", "README"])
def test_a_name_cannot_choose_a_path_and_every_link_leads_to_a_file(tmp_path, task):
    out = tmp_path / "a" / "b"
    records = runs("../m", [0.5], task=task)
    write_pages(out, records)
    assert {path.parent for path in tmp_path.rglob("*.*") if path.suffix != ".json"} == {
        out,
        out / "figures",
        out / ".cache",
        *(out / "site" / kind for kind in ("", "tasks", "methods", "suites")),
    }
    links = [
        link for page in out.glob("*.md") for link in re.findall(r"\]\((.*?)\)", page.read_text("utf-8"))
    ]
    assert len(links) == 5
    assert all((out / unquote(link)).is_file() for link in links)
    assert check_pages(out) == []


def test_no_records(tmp_path):
    update_pages(tmp_path, [])
    assert sorted(contents(tmp_path)) == ["README.md", "index.html"]
