"""However a run's rounds get done, it gives the draws of a plain run."""

import errno
import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import pytest

import hsstan
from hsstan.engines.journal import Journal
from hsstan.engines.venue import Share, Unfinished, Venue
from tests.toy import Autoregression, Killed, LosesOne, run

STORIES = {
    "easy": [{}],
    "slow": [{"rho": 0.93}],
    "restarted": [{"safe_step": 0.3, "rho": 0.5}],
    "given up at once": [{"slow": True}, {"name": "second"}],
    "given up later": [{"apart": 5}, {"name": "second", "rho": 0.5}],
}


@pytest.fixture
def venue(tmp_path):
    return Venue(journal=Journal(tmp_path / "run", "one"))


@pytest.fixture(params=STORIES.values(), ids=STORIES)
def samplers(request):
    return lambda **more: [Autoregression(**own, **more) for own in request.param]


def assert_same(first, second):
    np.testing.assert_equal(asdict(first[0]), asdict(second[0]))


def draws_made(*samplers):
    return sum(sum(sampler.work) for sampler in samplers)


def test_a_run_killed_after_every_few_calls_ends_the_same(venue, samplers):
    for deaths in itertools.count():
        with suppress(Killed):
            resumed = run(*samplers(life=4), venue=venue, cores=1)
            break
        assert deaths < 100
    assert deaths > 4
    assert_same(resumed, run(*samplers()))
    assert_same(run(*samplers(life=0), venue=venue), resumed)


def test_a_warm_up_goes_on_from_its_last_window(venue):
    with pytest.raises(Killed):
        run(Autoregression(life=2), venue=venue, chains=1, draws=10)
    run(sampler := Autoregression(), venue=venue, chains=1, draws=10)
    assert sampler.work == [0, 10]


@pytest.mark.parametrize(
    ("first", "second", "new_draws"),
    [
        ({"draws": 1000}, {"draws": 2500}, 4 * 1500),
        ({"draws": 1200}, {"draws": 1500}, 4 * 500),  # the round that was cut short runs again
        ({"draws": 1500}, {"draws": 1500, "chains": 6}, 2 * 1500),
        ({"min_ess": 400}, {"min_ess": 5000}, 4 * 500),
        ({"draws": 2000}, {"draws": 1000, "chains": 2}, 0),
    ],
)
def test_asking_for_more_does_only_the_new_work(venue, first, second, new_draws):
    run(Autoregression(), venue=venue, **first)
    assert_same(run(sampler := Autoregression(), venue=venue, **second), run(Autoregression(), **second))
    assert draws_made(sampler) == new_draws


@pytest.mark.parametrize("second", [{"draws": 3000}, {"draws": 2000, "chains": 9}, {"draws": 2000, "chains": 1}])
@pytest.mark.parametrize("room", [100, 1200])
def test_rounds_too_wide_to_keep_whole_extend_too(monkeypatch, venue, second, room):
    monkeypatch.setattr("hsstan.engines.segment.MOST_NUMBERS", 4 * room * 50)
    run(Autoregression(width=50), venue=venue, draws=2000)
    assert_same(run(Autoregression(width=50), venue=venue, **second), run(Autoregression(width=50), **second))


def test_a_damaged_checkpoint_runs_again(venue, rng):
    options = {"chains": 1, "draws": 1010, "min_ess": 1}
    whole = run(Autoregression(rho=0.5), venue=venue, **options)
    files = sorted(venue.journal.folder.rglob("*.npz"))
    for file in files * 15:
        content = bytearray(file.read_bytes())
        content[rng.integers(len(content))] ^= 1 << rng.integers(8)
        file.write_bytes(content[: rng.integers(len(content))] if rng.random() < 0.4 else content)
        assert_same(run(Autoregression(rho=0.5), venue=venue, **options), whole)
    files[1].write_bytes(b"")
    run(sampler := Autoregression(rho=0.5), venue=venue, **options)
    assert draws_made(sampler) == 1000


def test_a_full_disk_is_an_error_that_loses_nothing(monkeypatch, venue):
    run(Autoregression(), venue=venue, draws=1000)
    before = sorted(venue.journal.folder.rglob("*"))

    def fill_the_disk(path, **_):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(np, "savez", fill_the_disk)
        with pytest.raises(hsstan.SamplingError, match=r"No space left.*Free some space"):
            run(Autoregression(), venue=venue, draws=1500)
    assert sorted(venue.journal.folder.rglob("*")) == before
    assert_same(run(Autoregression(), venue=venue, draws=1500), run(Autoregression(), draws=1500))


def test_a_chain_copied_from_elsewhere_is_refused(venue):
    folder = venue.journal.folder
    run(Autoregression(), venue=venue)
    with pytest.raises(hsstan.InputError, match=r"chain-0.*another run \(one/"):
        run(Autoregression(), venue=Venue(journal=Journal(folder, "two")))
    shutil.copytree(folder / "chain-1", folder / "chain-2", dirs_exist_ok=True)
    with pytest.raises(hsstan.InputError, match=r"chain-2.*another chain.*chain-1"):
        run(Autoregression(), venue=venue)


def test_an_executor_gives_the_same_draws_and_checkpoints(venue, samplers):
    with ThreadPoolExecutor(3) as pool:
        remote = run(*(here := samplers()), venue=replace(venue, executor=pool))
    assert not draws_made(*here)
    assert_same(remote, run(*samplers()))
    assert_same(run(*samplers(life=0), venue=venue), remote)


def test_a_lost_task_loses_no_other_chains_round(venue):
    with LosesOne() as pool, pytest.raises(ConnectionError):
        run(Autoregression(), venue=replace(venue, executor=pool))
    assert {path.parent.name for path in venue.journal.folder.rglob("*.npz")} == {"chain-1", "chain-2", "chain-3"}


@pytest.mark.parametrize("options", [{}, {"draws": 4200}])
def test_jobs_of_one_chain_each_finish_the_run_in_few_turns(venue, samplers, options):
    for turns in itertools.count(1):
        for chain in (2, 0, 3, 1):
            with suppress(Unfinished):
                run(*samplers(), venue=replace(venue, share=Share((chain,))), **options)
        with suppress(Unfinished):
            judged = run(*samplers(life=0), venue=replace(venue, share=Share()), **options)
            break
        assert turns < 3
    assert_same(judged, run(*samplers(), **options))


def test_a_job_does_not_run_ahead_with_a_sampler_that_is_too_slow(venue):
    with pytest.raises(Unfinished):
        run(slow := Autoregression(slow=True), Autoregression(name="second"), venue=replace(venue, share=Share((0,))))
    assert slow.work == [0, 0, 0]
