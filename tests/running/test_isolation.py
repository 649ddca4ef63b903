import json
import signal

import pytest

from harness import HEALTHY, scores, wait_until

IDENTITY = "return crlbench.LinearEncoder(np.eye(3))"
HANG = "signal.signal(signal.SIGTERM, signal.SIG_IGN)\ntime.sleep(600)"
DAEMON = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'], start_new_session=True)\n"

FAULTS = {
    "raises": ("raise KeyError('the culprit')", "error", "KeyError: 'the culprit' (plugin.py, line 8: raise"),
    "exits": ("sys.exit(0)", "error", "sys.exit(0)"),
    "interrupts": ("raise KeyboardInterrupt", "error", "KeyboardInterrupt"),
    "vanishes": ("os._exit(0)", "crashed", "code 0"),
    "segfaults": ("ctypes.string_at(0)", "crashed", "SIGSEGV"),
    "oom-killed": ("os.kill(os.getpid(), signal.SIGKILL)", "crashed", "memory"),
    "forks-and-dies": (
        "if os.fork() == 0:\n    os.setsid()\n    time.sleep(600)\nos.abort()",
        "crashed",
        "SIGABRT",
    ),
    "hangs": (HANG, "timeout", "0.5 s"),
    "hangs-encoding": ("return lambda x: time.sleep(600)", "timeout", "0.5 s"),
    "nan": ("return lambda x: x * np.nan", "invalid", "not finite"),
    "nan-weights": ("return crlbench.LinearEncoder(np.full((3, 3), np.nan))", "invalid", "not finite"),
    "misshapen": ("return lambda x: x[:, :2]", "invalid", "shape"),
    "no-encoder": ("return None", "invalid", "callable"),
    "writes": ("data[0][:] = 0", "error", "read-only"),
    "scribbles": (f"ctypes.memset(data[0].ctypes.data, 0, data[0].nbytes)\n{IDENTITY}", "ok", None),
    "scribbles-batch": ("return lambda x: np.multiply(x, 0, out=x)", "ok", None),
    "daemonises": (DAEMON + IDENTITY, "ok", None),
    "dropout": ("return lambda x: x * (np.random.random(x.shape) < 0.9)", "invalid", "evaluation mode"),
    "batch-norm": ("return lambda x: (x - x.mean(axis=0)) / x.std(axis=0)", "invalid", "another batch"),
    "declines": ("raise crlbench.NotApplicable('needs luck')", "skipped", "needs luck"),
}


def check(records, fault):
    _, status, words = FAULTS[fault]
    (record,) = (r for r in records if r["method"] == fault)
    assert record["status"] == status, record["message"]
    assert record["message"] is None if words is None else words in record["message"]
    assert bool(record["metrics"]) == (status == "ok")


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_fault_is_a_record_and_costs_nobody_else(project, healthy_scores, start):
    project.env["CRLBENCH_START_METHOD"], project.real = start, True
    project.plugin({name: body for name, (body, _, _) in FAULTS.items()} | {"healthy": HEALTHY})
    # Only runs that hang get a short timeout, which a busy machine could make any other run miss.
    hanging = [name for name in FAULTS if FAULTS[name][1] == "timeout"]
    records = project.run(*hanging, options=["--timeout", 0.5, "--seeds", 1], status=1)
    records += project.run(
        *(name for name in FAULTS if name not in hanging), "healthy", options=["--seeds", 1], status=1
    )
    page = (project.folder / "results/tiny.md").read_text(encoding="utf-8")
    for fault in FAULTS:
        check(records, fault)
        assert fault in page
    assert scores(records, "healthy").items() < healthy_scores.items()
    assert not project.survivors()
    assert not list(project.temporary.iterdir())


def test_output_goes_to_a_log_and_never_into_the_json(project):
    chatty = "print('from python')\nos.write(1, b'from C')\nraise ValueError('boom')"
    project.plugin({"chatty": chatty}, extra="print('on import')")
    result = project.call(*project.run_arguments("chatty"), status=1)
    assert len(json.loads(result.stdout)) == 6
    assert "from python" not in result.stderr
    log = project.stored("chatty")[0].with_suffix(".log").read_text()
    assert all(words in log for words in ("from python", "from C", "Traceback", "plugin.py"))


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_command(project, ending, start):
    project.env["CRLBENCH_START_METHOD"] = start
    project.plugin({"hangs": f"{DAEMON}open(PROJECT / 'started', 'w').close()\n{HANG}"})
    with project.start(*project.run_arguments("hangs"), "--jobs", 2) as command:
        wait_until((project.folder / "started").exists)
        command.send_signal(ending)
        assert command.wait() == (130 if ending == signal.SIGINT else -signal.SIGKILL)
    if ending == signal.SIGKILL:
        wait_until(lambda: not project.survivors(), 20)
    assert not project.survivors()
    assert not list(project.temporary.iterdir())
    assert not project.stored("hangs")


def test_a_method_sees_no_truth_and_only_mixed_batches(project):
    spy = """
    import gc
    from crlbench._data.draw import Draw
    from crlbench._data.part import Part, Sample
    from crlbench._data.source import Source
    from crlbench._running.fit import FitRequest
    from crlbench._tasks.loading import Point
    data.pooled(), data.covariances
    gc.unfreeze()
    things = gc.get_objects()
    assert any(thing is data for thing in things), "the search is blind"
    assert not [thing for thing in things if type(thing) in (Draw, Source, Part, Sample, Point, crlbench.Dataset)]
    (request,) = (thing for thing in things if type(thing) is FitRequest)
    assert request.latents is None
    assert data.targets is None and data.observational is None
    nulls = np.column_stack([np.linalg.eigh(c)[1][:, 0] for c in data.covariances])
    def encode(x):
        found = np.abs(x @ nulls - np.diag(data.means @ nulls)).argmin(axis=1)
        assert len(x) <= 64 or np.mean(np.diff(found) != 0) > 0.5, "the batch is sorted by environment"
        return x
    return encode
    """
    project.plugin({"spy": spy})
    records = project.run("spy")
    for spied, raw in zip(scores(records, "spy").values(), scores(records, "raw").values(), strict=True):
        assert spied == pytest.approx(raw)


def test_threads_are_granted_up_to_the_cores_and_never_overlap_beyond(project):
    from joblib import cpu_count as core_count

    body = """
    import threadpoolctl
    start = time.time()
    time.sleep(0.3)
    extra = {"span": [start, time.time()], "blas": threadpoolctl.threadpool_info()[0]["num_threads"]}
    return crlbench.LinearEncoder(np.eye(3), diagnostics=crlbench.Diagnostics(extra=extra))
    """
    project.plugin({"greedy": body, "modest": body}, extra="M0.about = crlbench.About(threads=1000)")
    records = [r for r in project.run("greedy", "modest", options=["--jobs", 1000]) if r["role"] == "method"]
    assert {(r["method"], r["threads"]) for r in records} == {("greedy", core_count()), ("modest", 1)}
    for record in records:
        extra = record["diagnostics"]["extra"]
        assert extra["blas"] == min(record["threads"], 64)
        spans = [(r["threads"], *r["diagnostics"]["extra"]["span"]) for r in records]
        assert sum(threads for threads, a, b in spans if a <= extra["span"][0] < b) <= core_count()


def test_a_metric_or_an_scm_that_fails_costs_only_its_own(project, healthy_scores):
    extra = """
    class Faulty:
        def score(self, evaluation):
            return 1 / 0
    class Crashing:
        def draw(self, latents, graph_rng, weight_rng):
            os.abort()
    @crlbench.hookimpl
    def crlbench_metrics():
        return {"faulty": Faulty}
    @crlbench.hookimpl
    def crlbench_scms():
        return {"crashing": Crashing}
    """
    project.plugin({"healthy": HEALTHY}, extra)
    tiny = (project.folder / "tiny.toml").read_text()
    project.write("bad.toml", tiny.replace("tiny", "bad").replace("linear", "crashing"))
    records = project.run("healthy", options=["--task", "bad.toml"], status=1)
    assert {r["status"] for r in records if r["task"] == "bad"} == {"crashed"}
    good = [r for r in records if r["task"] == "tiny"]
    assert scores(good, "healthy") == healthy_scores
    assert all("'faulty' failed: ZeroDivisionError" in r["message"] for r in good)


def test_fits_on_a_gpu_take_turns_and_a_missing_gpu_is_tried_again(project):
    body = """
    if not (PROJECT / "driver").exists():
        raise crlbench.NotApplicable("no GPU")
    (PROJECT / "busy").mkdir()
    time.sleep(1)
    (PROJECT / "busy").rmdir()
    return np.negative
    """
    undeclared = """
    if (PROJECT / "driver").exists():
        raise crlbench.NotApplicable("no")
    raise crlbench.Unavailable("no GPU")
    """
    project.plugin({"gpu": body, "undeclared": undeclared}, extra="M0.about = crlbench.About(gpu=True)")
    first = project.run("gpu", "undeclared", options=["--jobs", 2])
    assert {r["message"] for r in first if r["role"] == "method"} == {"no GPU"}
    project.write("driver", "")
    second = project.run("gpu", "undeclared", options=["--jobs", 2])
    assert {(r["method"], r["status"], r["message"]) for r in second if r["role"] == "method"} == {
        ("gpu", "ok", None),
        ("undeclared", "skipped", "no"),
    }
    assert project.run("gpu", "undeclared", options=["--resume"]) == second


def test_recognising_the_environment_earns_no_rank(project):
    opening = """
    whitening = np.linalg.cholesky(np.linalg.inv(data.covariances + 1e-9 * np.eye(10)))
    def recognise(x):
        return (((x - data.means[:, None]) @ whitening) ** 2).sum(axis=2).argmin(axis=0)
    """
    tricks = {
        "offsets": "return lambda x: x - data.means[recognise(x)] + 100 * np.eye(10)[recognise(x)]",
        "one-hot": "return lambda x: np.eye(10)[recognise(x)] + 0.001 * np.roll(x, 1, axis=1)",
    }
    project.plugin({name: opening + trick for name, trick in tricks.items()})
    arguments = [
        "--task",
        "multinode-d10",
        "--set",
        "samples=2000",
        "--seeds",
        1,
        "--plugin",
        "plugin.py",
        "--json",
    ]
    records = json.loads(project.call("run", *arguments, "--method", "offsets", "--method", "one-hot").stdout)
    found = {record["method"]: record["metrics"] for record in records}
    for name in tricks:
        assert min(found[name]["mcc"], found[name]["mcc_within"]) > found["raw"]["mcc"]
        assert found[name]["mcc_strict"] < found["raw"]["mcc_strict"]
