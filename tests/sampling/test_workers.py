import multiprocessing
import os
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count

import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

import emcpy as emc
from emcpy.sampling import workers
from emcpy.sampling.posterior import Posterior
from emcpy.sampling.progress import Progress
from tests.small_study import QUICK, assert_same_draws, custom_race, small_data, small_design

pytestmark = pytest.mark.filterwarnings("ignore::emcpy.errors.ConvergenceWarning")

DATA = small_data()
# Both hold a lambda.
DESIGNS = {"full": small_design().update("s ~ lM"), "null": small_design()}


def process_pool(size):
    return ProcessPoolExecutor(size, multiprocessing.get_context("spawn"))


@pytest.fixture(scope="module")
def local():
    return {name: emc.fit(design, DATA, cores=1, **QUICK) for name, design in DESIGNS.items()}


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture(scope="module")
def processes():
    with process_pool(2) as pool:
        yield pool


@pytest.fixture(scope="module")
def dask():
    # With no dashboard the scheduler still serves a health check, which stays on loopback too.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    sizes = {"n_workers": 2, "threads_per_worker": 1}
    with (
        LocalCluster(**loopback, **sizes, scheduler_kwargs={"dashboard": False}) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(params=["threads", "processes", "dask"])
def executor(request):
    return request.getfixturevalue(request.param)


def kill_at_result(monkeypatch, result, find_process):
    results = count()

    def advance(*_):
        if next(results) == result:
            os.kill(find_process(), signal.SIGKILL)

    monkeypatch.setattr(Progress, "advance", advance)


@pytest.mark.parametrize("cores", [2, 8])
def test_cores_do_not_change_the_draws(local, cores, monkeypatch):
    monkeypatch.setattr(workers, "_TRIALS_PER_SHARE", 10)
    shares, share = [], Posterior.sharing_work
    monkeypatch.setattr(Posterior, "sharing_work", lambda *x: shares.append(x[-1]) or share(*x))
    assert_same_draws(emc.fit(DESIGNS["full"], DATA, cores=cores, **QUICK), local["full"])
    assert shares == ([4] if cores == 8 else [])


def test_chains_on_an_executor_give_the_local_draws(local, executor):
    fit = emc.fit(DESIGNS["full"], DATA, executor=executor, **QUICK)
    assert_same_draws(fit, local["full"])
    assert_same_draws(fit.extend(10, executor=executor), local["full"].extend(10))


def test_a_batch_on_an_executor_gives_the_local_fits(local, executor, tmp_path):
    fits = emc.fit_many(DESIGNS, DATA, executor=executor, checkpoint=tmp_path, **QUICK)
    assert list(fits) == list(DESIGNS) and len(list(tmp_path.iterdir())) == 2
    for name, fit in fits.items():
        assert_same_draws(fit, local[name])
        assert fit.design is DESIGNS[name]
    with pytest.raises(emc.EmcpyError, match="made with seed=3"):
        emc.fit_many(DESIGNS, DATA, executor=executor, checkpoint=tmp_path, **QUICK | {"seed": 4})


def test_a_custom_model_reaches_other_processes(processes):
    design = small_design(custom_race())
    fit = emc.fit(design, DATA, executor=processes, **QUICK)
    assert_same_draws(fit, emc.fit(design, DATA, **QUICK))


def test_dask_survives_a_killed_worker(local, dask, monkeypatch):
    before = set(dask.run(os.getpid).values())
    for fit_on_dask, result in [
        (lambda: emc.fit(DESIGNS["null"], DATA, executor=dask, **QUICK), 6),
        (
            lambda: emc.fit_many(
                dict.fromkeys("abcd", DESIGNS["null"]), DATA, executor=dask, **QUICK
            )["d"],
            0,
        ),
    ]:
        victim = max(dask.run(os.getpid).values())
        kill_at_result(monkeypatch, result, victim.__int__)
        assert_same_draws(fit_on_dask(), local["null"])
        dask.wait_for_workers(2, timeout=60)
    assert set(dask.run(os.getpid).values()) != before


def test_a_broken_pool_leaves_a_checkpoint_to_resume(local, tmp_path, monkeypatch):
    options = QUICK | {"checkpoint": tmp_path / "fit.nc"}
    with process_pool(1) as pool, pytest.raises(BrokenExecutor, match="checkpoint="):
        kill_at_result(monkeypatch, 6, pool.submit(os.getpid).result)
        emc.fit(DESIGNS["null"], DATA, executor=pool, **options)
    assert options["checkpoint"].exists()
    monkeypatch.undo()
    assert_same_draws(emc.fit(DESIGNS["null"], DATA, **options), local["null"])


def test_a_worker_is_sent_the_data_once(monkeypatch):
    with process_pool(1) as pool:
        sent, submit = [], pool.submit
        monkeypatch.setattr(pool, "submit", lambda *x: sent.append(x[2] is not None) or submit(*x))
        emc.fit(DESIGNS["null"], DATA, executor=pool, **QUICK | {"chains": 1})
    assert sum(sent) == 1 and len(sent) > 5


def test_blas_keeps_its_threads_afterwards(threads):
    with threadpool_limits(2):
        before = threadpool_info()
        emc.fit_many(DESIGNS, DATA, executor=threads, **QUICK)
        assert threadpool_info()[: len(before)] == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"executor": 4}, "must be a concurrent.futures executor"),
        ({"executor": ThreadPoolExecutor}, r"such as ProcessPoolExecutor\(\)"),
        ({"chain": 2}, "Did you mean 'chains'"),
        ({"chains": None}, "whole number of at least 1"),
        ({"draws": 1.5}, "whole number of at least 1"),
        ({"sampler": "NUTS"}, "Did you mean 'nuts'"),
        ({"checkpoint": True}, "must be a path"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(emc.EmcpyError, match=message):
        emc.fit_many(DESIGNS, DATA, **options)
