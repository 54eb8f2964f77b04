import os

import pytest

from hsstan import machine


@pytest.fixture
def big_node(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)
    assert machine.allotted_cpus() == 64


def test_cpus_follow_the_affinity(big_node, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {6, 7})
    assert machine.allotted_cpus() == 2


def test_cpus_follow_slurm(big_node, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    assert machine.allotted_cpus() == 2


def test_limits_come_from_a_control_group_above(big_node, tmp_path):
    (tmp_path / "membership").write_text("0::/job/step\n")
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / "job" / "memory.max").write_text("1000000\n")
    (tmp_path / "job" / "cpu.max").write_text("250000 100000\n")
    assert (machine.allotted_cpus(), machine.allotted_memory()) == (3, 1_000_000)


def test_memory_limit_under_version_1(big_node, tmp_path):
    (tmp_path / "membership").write_text("4:memory:/job\n3:cpu,cpuacct:/job\n")
    (tmp_path / "memory" / "job").mkdir(parents=True)
    (tmp_path / "memory" / "job" / "memory.limit_in_bytes").write_text("5000\n")
    assert machine.allotted_memory() == 5000
