import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import hsstan
from hsstan.engines.processes import CommandFailed, Processes
from tests import support

ENDLESS_FIT = """
import signal, hsstan
signal.signal(signal.SIGINT, signal.default_int_handler)
hsstan.fit("y ~ .", hsstan.datasets.load("diabetes64"), draws=50_000, cores=2, progress=False)
"""


def chains_of(parent):
    def is_sampling(child):
        try:
            return "engaged=false" in child.cmdline()
        except psutil.Error:
            return False

    while not (chains := [child for child in parent.children() if is_sampling(child)]):
        assert parent.poll() is None
        time.sleep(0.01)
    return chains


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_chain_and_no_file(base_fit, tmp_path, number):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with psutil.Popen([sys.executable, "-c", ENDLESS_FIT], env=environment, stderr=subprocess.DEVNULL) as parent:
        chains = chains_of(parent)
        for chain in chains:
            chain.suspend()  # so that none can end by finishing its round
        parent.send_signal(number)
        assert parent.wait(60) == -number
    assert not any(chain.is_running() for chain in chains)
    assert not any(tmp_path.glob("hsstan-*"))


def test_a_killed_chain_is_a_sampling_error(base_fit):
    with psutil.Popen([sys.executable, "-c", ENDLESS_FIT], stderr=subprocess.PIPE, text=True) as parent:
        chains_of(parent)[0].kill()
        assert "SamplingError: A chain failed" in parent.communicate(timeout=60)[1]


def test_output_that_was_cut_off_is_a_sampling_error(monkeypatch, small):
    run = Processes.run

    def fill_the_disk(self, command, **options):
        run(self, command, **options)
        if "sample" in command:
            os.truncate(options["folder"] / "draws.csv", 5000)

    monkeypatch.setattr(Processes, "run", fill_the_disk)
    with pytest.raises(hsstan.SamplingError, match="free space"):
        support.fit("y ~ .", small)


def test_one_failure_stops_the_other_jobs():
    processes, commands = Processes(), ["import time; time.sleep(600)", "raise SystemExit('broken')"]
    with pytest.raises(CommandFailed, match="broken"):
        processes.map(lambda job: processes.run([sys.executable, "-c", commands[job]]), 2, at_once=2)
    assert not [child for child in psutil.Process().children() if commands[0] in child.cmdline()]


def test_jobs_that_have_not_begun_never_do_after_a_failure():
    begun = []

    def job(number):
        begun.append(number)
        time.sleep(0.01)
        raise CommandFailed

    with pytest.raises(CommandFailed):
        Processes().map(job, 500, at_once=1)
    assert len(begun) < 500


def test_no_more_chains_run_at_once_than_cpus_are_allotted(monkeypatch, small):
    run, running, seen = Processes.run, [], []

    def counted(self, command, **options):
        running.append(command)
        seen.append(len(running))
        run(self, command, **options)
        running.pop()

    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {6, 7}, raising=False)
    monkeypatch.setattr(Processes, "run", counted)
    support.fit("y ~ .", small, chains=6)
    assert max(seen) <= 2
