"""Start a real one-node Slurm, run the tests that need it, and stop it: ``python -m tests.hpc.one_node``.

It needs root on Debian or Ubuntu. Slurm's packages are unpacked under ``build/slurm``, not installed. The cluster has
its own processes and a network of loopback alone, so nothing else can reach it, and nothing outlives it.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UNPACKED = ROOT / "build" / "slurm"
CONFIGURATION = """\
ClusterName=hsstan
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={state}/munge.socket
PluginDir={plugins}
StateSaveLocation={state}
SlurmdSpoolDir={state}/spool
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=2
SlurmdParameters=config_overrides
KillWait=5
MinJobAge=3600
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
"""


def unpack():
    (archives := UNPACKED / "archives").mkdir(parents=True, exist_ok=True)
    options = [
        "--yes",
        "--download-only",
        "--reinstall",
        "--no-install-recommends",
        "-o",
        f"Dir::Cache::archives={archives}",
    ]
    subprocess.run(["apt-get", "update"], check=True)
    subprocess.run(["apt-get", "install", *options, "slurmctld", "slurmd", "slurm-client", "munge"], check=True)
    for package in archives.glob("*.deb"):
        subprocess.run(["dpkg", "--extract", package, UNPACKED], check=True)


def program(name):
    return next(UNPACKED.glob(f"usr/sbin/{name}*"))  # Debian adds a suffix


def wait_for(condition):
    for _ in range(300):
        if condition():
            return
        time.sleep(0.2)
    sys.exit("The cluster did not start.")


def start(state):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)  # or name lookup fails
    plugins, host = next(UNPACKED.glob("usr/lib/*/slurm-wlm")), socket.gethostname().split(".")[0]
    (state / "slurm.conf").write_text(CONFIGURATION.format(host=host, state=state, plugins=plugins))
    (state / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # version 2 would ask for systemd
    os.environ["PATH"] = f"{UNPACKED / 'usr' / 'bin'}:{os.environ['PATH']}"
    os.environ |= {"LD_LIBRARY_PATH": f"{plugins}:{plugins.parent}", "SLURM_CONF": str(state / "slurm.conf")}
    subprocess.run([program("mungekey"), "--keyfile", state / "munge.key"], check=True)
    files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed", "log-file": "log"}
    subprocess.run([program("munged"), *(f"--{flag}={state}/munge.{end}" for flag, end in files.items())], check=True)
    subprocess.run([program("slurmctld"), "-L", state / "slurmctld.log"], check=True)
    subprocess.run([program("slurmd"), "-L", state / "slurmd.log", "-d", program("slurmstepd")], check=True)
    wait_for(lambda: b"idle" in subprocess.run(["sinfo", "--noheader"], capture_output=True, check=False).stdout)


def main(arguments):
    if os.getpid() != 1:
        if not (UNPACKED / "usr" / "bin" / "sbatch").exists():
            unpack()
        # With a network, before there is none.
        subprocess.run([sys.executable, "-m", "hsstan", "setup", "--family", "gaussian"], cwd=ROOT, check=True)
        isolated = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        return subprocess.run([*isolated, sys.executable, __file__, *arguments], check=False).returncode
    with tempfile.TemporaryDirectory(prefix="slurm-", ignore_cleanup_errors=True) as name:
        (state := Path(name)).chmod(0o755)
        start(state)
        command = [sys.executable, "-m", "pytest", "-m", "slurm", "-n0", "tests/hpc", *arguments]
        return subprocess.run(command, cwd=ROOT, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
