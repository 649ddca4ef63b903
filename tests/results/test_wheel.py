"""The published records reach every kind of installation."""

import shutil
import tarfile
import zipfile

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from crlbench._results import published
from crlbench._results.store import Store
from harness import ROOT
from reports.fabricated import runs, stored

RECORDS = [*runs("a", [0.7, 0.8]), *runs("a", [0.3], task="zoo")]


@pytest.fixture
def checkout(tmp_path):
    for name in ("crlbench/_reports/html", "plugins/crlbench_plugins/icrl"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in (
        "pyproject.toml",
        "hatch_build.py",
        "README.md",
        "LICENSE",
        ".gitignore",
        "crlbench/__init__.py",
    ):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "plugins/crlbench_plugins/__init__.py").touch()
    Store(tmp_path / "leaderboards").pack(RECORDS)
    (tmp_path / "leaderboards/toy.md").write_text("A page.")
    return tmp_path


def build(builder, root, version="standard"):
    [path] = builder(str(root)).build(directory=str(root / "dist"), versions=[version])
    return path


def test_a_wheel_built_from_the_sdist_has_the_records_and_the_sites_template(checkout, monkeypatch):
    with tarfile.open(build(SdistBuilder, checkout)) as sdist:
        sdist.extractall(checkout / "sdist", filter="data")
    [source] = (checkout / "sdist").iterdir()
    assert not (source / "leaderboards/toy.md").exists()
    shutil.unpack_archive(build(WheelBuilder, source), checkout / "site", "zip")
    assert (checkout / "site/crlbench/_reports/html/static/site.js").is_file()
    monkeypatch.setattr(published, "ARCHIVE", checkout / "site" / published.ARCHIVE.relative_to(ROOT))
    assert published.published_records() == RECORDS
    assert published.published_records(["zoo"]) == RECORDS[2:]


def test_no_copy_can_go_stale(checkout):
    stored(checkout / "leaderboards", runs("b", [0.5]))
    with zipfile.ZipFile(build(WheelBuilder, checkout, "editable")) as wheel:
        assert not any("published" in name for name in wheel.namelist())
    assert published.FOLDER == ROOT / "leaderboards/records"
    with pytest.raises(RuntimeError, match="--pack"):
        build(WheelBuilder, checkout)


def test_the_published_records_take_under_a_megabyte(checkout):
    shutil.copytree(published.FOLDER, checkout / "leaderboards/records", dirs_exist_ok=True)
    with zipfile.ZipFile(build(WheelBuilder, checkout)) as wheel:
        assert wheel.getinfo(published.ARCHIVE.relative_to(ROOT).as_posix()).file_size < 1e6
