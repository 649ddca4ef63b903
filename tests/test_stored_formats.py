"""Files that a release wrote. They are never edited, and must open in every later one."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import crlbench
from harness import ROOT, scores

FORMATS = sorted((ROOT / "tests" / "stored").glob("format-*"))


def holds(new, old):
    """Whether all of the old is there. A later format may add fields, at any depth."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new == old
    return all(key in new and holds(new[key], value) for key, value in old.items())


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_stored_records_open_whole(project, folder):
    shutil.copytree(folder, project.folder / "results")
    written = [json.loads(path.read_text()) for path in folder.glob("records/*/*/*seed-?.json")]
    read = json.loads(project.call("results").stdout)
    assert len(read) == len(written) > 5
    for record in written:
        del record["format_version"]
        assert any(holds(other, record) for other in read)
    assert "external" in project.call("leaderboard").stdout


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_task_file_opens(folder):
    data = crlbench.make_dataset(folder / "task.toml", 0, {"sensor_noise": 0.1})
    assert (len(data.train), data.train[0].shape) == (3, (75, 4))


SECOND = ROOT / "tests" / "stored" / "format-2"


def test_packed_records_of_format_2_open_as_the_loose_ones_do(project):
    loose, packed = (
        json.loads(project.call("results", "--out", out).stdout) for out in (SECOND, SECOND / "packed")
    )
    assert scores(packed) == scores(loose)
    assert {(r["method"], r["role"]) for r in packed} >= {
        ("raw", "floor"),
        ("supervised", "ceiling"),
        ("icrl", "method"),
    }


def test_a_kept_encoder_that_holds_its_data_encodes_as_it_did():
    if sys.version_info[:2] != (3, 11):
        pytest.skip("a pickled function holds the bytecode of Python 3.11")
    encoder = crlbench.load_encoder(SECOND, "stored", "closure", 0, point={"sensor_noise": 0.1})
    with np.load(SECOND / "closure.npz") as then:
        assert encoder(then["rows"]) == pytest.approx(then["latents"])


@pytest.mark.parametrize("export", ["exported", "exported-standard"])
def test_an_export_of_format_2_is_scored_as_it_was(project, export):
    shutil.copytree(SECOND / export, project.folder / "data")
    shutil.copy(SECOND / "task.toml", project.folder)
    manifest = project.folder / "data/manifest.json"
    manifest.write_text(manifest.read_text().replace("/home/u", project.folder.as_posix()))
    project.call("score", "data", "--name", "outside")
    now, then = (json.loads(project.call("results", "--out", out).stdout) for out in ("results", SECOND))
    assert all(own == pytest.approx(scores(then)[run]) for run, own in scores(now, "outside").items())


def test_a_later_format_is_refused_and_left_alone(project):
    path = project.write("results/records/tiny/raw/seed-0.json", '{"format_version": 999}')
    assert "Upgrade" in project.call(*project.run_arguments("icrl"), status=2).stderr
    assert path.read_text() == '{"format_version": 999}'


RELEASE = ROOT / "tests" / "stored" / "format-1" / "release"


def test_a_program_written_against_the_release_gives_the_same_score(project):
    shutil.copy(RELEASE / "public_names.py", project.folder)
    command = [sys.executable, "public_names.py", "out"]
    result = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert result.stdout == (RELEASE / "public_names.txt").read_text(), result.stderr


def test_a_released_results_folder_opens_merges_and_takes_new_runs(project):
    shutil.copytree(RELEASE / "results", project.folder / "results")
    project.call("merge", "results", "--out", "joined")
    before = crlbench.load_results(project.folder / "joined")
    assert len(before) == 12 and not before["outdated"].any()
    assert len(list(project.folder.glob("joined/records/*/icrl/*.weights.npy"))) == 2
    options = {"overrides": {"samples": 40, "latents": 3}, "seeds": 2, "out": project.folder / "results"}
    again = crlbench.run("singlenode-d10", "icrl", **options).query("method == 'icrl'")
    assert again["mcc"].tolist() == pytest.approx(before.query("method == 'icrl'")["mcc"].tolist())
    assert len(crlbench.load_results(project.folder / "results")) == 12


def test_a_released_export_is_scored(project):
    project.call("score", RELEASE / "exported", "--name", "outside")
    now, then = (
        crlbench.load_results(out).query("external")
        for out in (project.folder / "results", RELEASE / "results")
    )
    assert now["mcc"].tolist() == pytest.approx(then["mcc"].tolist())
    assert now["mcc_strict"].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("name", ["subspace", "fastica", "closure"])
def test_a_released_unmixer_transforms_as_it_did(name):
    if name == "closure" and sys.version_info[:2] != (3, 11):
        pytest.skip("a pickled function holds the bytecode of Python 3.11")
    unmixer, rows, latents = pickle.loads((RELEASE / f"unmixer-{name}.pickle").read_bytes())
    assert isinstance(unmixer, crlbench.Unmixer)
    assert unmixer.transform(rows) == pytest.approx(latents)
