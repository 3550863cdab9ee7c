"""A fit on a cluster ends, with its result or with one line, whatever becomes of the workers."""

import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import dcolbm
from bench.crashes import CONFIG
from dcolbm import InputError, tuning
from dcolbm.options import ComputeOptions
from dcolbm.parallel.cluster import DaskExecutor, connect
from tests.helpers import free_port, one_line, until

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
DASK = [sys.executable, "-m", "dask"]
LONG_FIT = ("fit", "table.tsv", "-o", "out", "--restarts", 40, "--no-report")


@pytest.fixture
def table(tmp_path):
    dcolbm.simulate(tmp_path / "table.tsv", samples=300)
    return tmp_path / "table.tsv"


def under_way(process):
    assert any("' ended" in line for line in process.stderr)


def before_each_wait(monkeypatch, disturb):
    finish, calls = DaskExecutor._finish, itertools.count()
    monkeypatch.setattr(
        DaskExecutor, "_finish", lambda *given: disturb(next(calls)) or finish(*given)
    )


def test_a_fit_goes_on_when_all_its_workers_come_back_and_stops_if_none_does(table, monkeypatch):
    alone = dcolbm.fit(table, restarts=2)
    with LocalCluster(n_workers=2, **LOCAL) as cluster, Client(cluster) as client:
        victims = set(client.run(os.getpid).values())
        with monkeypatch.context() as patch:
            before_each_wait(
                patch,
                lambda call: (
                    call == 0 and [os.kill(pid, signal.SIGKILL) for pid in victims] and None
                ),
            )
            pd.testing.assert_frame_equal(
                dcolbm.fit(table, restarts=2, scheduler=client).samples, alone.samples
            )
        assert not victims & set(client.run(os.getpid).values())
        before_each_wait(monkeypatch, lambda call: call == 0 and cluster.scale(0))
        with pytest.raises(InputError, match="no worker has been connected for 2 s"):
            dcolbm.fit(table, restarts=40, scheduler=client, worker_wait=2)


def test_a_task_that_kills_its_workers_stops_the_fit():
    with (
        connect(ComputeOptions(workers=1), None, None) as executor,
        pytest.raises(InputError, match="out of memory"),
    ):
        list(executor.map(os._exit, [(1,)]))


def test_a_frozen_worker_leaves_the_fit_to_the_others(table, monkeypatch):
    monkeypatch.setattr(tuning, "SCHEDULER_ANSWER_SECONDS", 8)
    with (
        LocalCluster(
            n_workers=2,
            scheduler_kwargs={"worker_ttl": "12s", "dashboard_address": "127.0.0.1:0"},
            **LOCAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        frozen = psutil.Process(min(client.run(os.getpid).values()))
        frozen.suspend()
        try:
            assert len(dcolbm.fit(table, restarts=2, scheduler=client).samples) == 300
        finally:
            with suppress(psutil.NoSuchProcess):
                frozen.kill()


def test_a_scheduler_that_says_nothing_is_given_up(table, monkeypatch):
    monkeypatch.setattr(tuning, "SCHEDULER_ANSWER_SECONDS", 1)
    with (
        socket.create_server(("127.0.0.1", 0)) as mute,
        pytest.raises(InputError, match="no Dask scheduler answers"),
    ):
        dcolbm.fit(table, scheduler=f"127.0.0.1:{mute.getsockname()[1]}")


def test_an_outside_worker_that_pauses_for_memory_goes_on(table):
    def pause(dask_worker):
        return dask_worker.memory_manager.memory_pause_fraction

    settings = {"distributed.worker.memory.pause": 0.001}
    with LocalCluster(n_workers=1, config=settings, **LOCAL) as cluster, Client(cluster) as client:
        until(
            lambda: (
                {each["status"] for each in client.scheduler_info()["workers"].values()}
                == {"paused"}
            )
        )
        assert len(dcolbm.fit(table, restarts=1, scheduler=client).samples) == 300
        assert list(client.run(pause).values()) == [0.001]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_scheduler_gives_one_line(table, start, tmp_path, blow):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    scheduler = start(
        *DASK,
        "scheduler",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--dashboard-address",
        "127.0.0.1:0",
    )
    start(
        *DASK,
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        1,
        "--dashboard-address",
        "127.0.0.1:0",
    )
    impatient = "from dcolbm import tuning; tuning.SCHEDULER_ANSWER_SECONDS = 10; from dcolbm.cli.main import main; main()"
    line = [sys.executable, "-c", impatient, *map(str, LONG_FIT), "--scheduler", address]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as fit:
        under_way(fit)
        scheduler.send_signal(blow)
        assert (
            one_line(fit.communicate(timeout=120)[1])
            == f"Error: the scheduler at {address} no longer answers"
        )


def test_ctrl_c_on_workers_gives_one_line(table, command):
    fit = command(*LONG_FIT, "--workers", 2, start_new_session=True)
    under_way(fit)
    children = psutil.Process(fit.pid).children(recursive=True)
    os.killpg(fit.pid, signal.SIGINT)
    assert one_line(fit.communicate(timeout=120)[1]) == "Aborted!"
    until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))


def test_a_script_needs_no_guard(table, tmp_path):
    script = "import dcolbm\nprint('once')\ndcolbm.fit('table.tsv', 'out', workers=1, restarts=1, report=False)\nprint(__file__[-9:])"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\nscript.py\n", "")


def test_a_local_cluster_serves_its_owner_alone():
    from distributed import Security

    with connect(ComputeOptions(workers=1), None, None) as executor:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        ports = {
            s.laddr.port for each in family for s in each.net_connections() if s.status == "LISTEN"
        }
        for address in (executor.client.scheduler.address, *executor.client.nthreads()):
            ports.remove(int(address.rpartition(":")[2]))
            for protocol, security in (("tcp", None), ("tls", Security.temporary())):
                with pytest.raises(Exception, match="Timed out|TLS|closed"):
                    Client(
                        address.replace("tls", protocol),
                        security=security,
                        timeout=1,
                        set_as_default=False,
                    )
        answers = []
        for port in ports:
            try:
                answers.append(
                    httpx.get(
                        f"http://127.0.0.1:{port}/info/main/workers.html", trust_env=False
                    ).status_code
                )
            except httpx.TransportError:  # a nanny, which speaks TLS
                continue
        assert set(answers) == {404}


@pytest.fixture
def slurm(project, tmp_path, monkeypatch):
    """Commands that run a job here, as a process group. `deploy/slurm` tries the real ones."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(tuning, "QUEUE_LOOK_SECONDS", 0.2)
    project.config.write_text(
        CONFIG
        + '[cluster]\nkind = "slurm"\nworkers = 1\njobs = { scheduler_options = { host = "127.0.0.1" }, '
        'worker_extra_args = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"] }'
    )

    def install(
        sbatch='cp "$1" "$1.kept"; setsid bash "$1.kept" > /dev/null 2>&1 & echo $! | tee -a "$0.jobs"',
        squeue='grep -sE "^State:\\s[RSD]" "/proc/$3/status" || ! echo Invalid job id specified >&2',
    ):
        for name, text in (("sbatch", sbatch), ("squeue", squeue), ("scancel", 'kill -9 -- "-$1"')):
            (folder / name).write_text(f"#!/bin/bash\n{text}\n")
            (folder / name).chmod(0o755)
        return lambda: list(map(int, (folder / "sbatch.jobs").read_text().split()))

    return install


def test_a_job_whose_walltime_ends_is_replaced(project, slurm, monkeypatch):
    jobs = slurm()
    before_each_wait(monkeypatch, lambda call: call == 0 and os.killpg(jobs()[0], signal.SIGKILL))
    assert dcolbm.update(project.config).published and len(jobs()) == 2
    until(
        lambda: not psutil.pid_exists(jobs()[1]) or psutil.Process(jobs()[1]).status() == "zombie"
    )


@pytest.mark.parametrize(
    ("sbatch", "words"),
    [
        (
            "echo 'sbatch: error: invalid partition specified: short' >&2; exit 1",
            "refused a job: sbatch: error: invalid partition",
        ),
        ("true & wait; echo $!", "3 jobs in a row ended before a task was done.*logs"),
    ],
)
def test_jobs_that_are_refused_or_fail_stop_the_update(project, slurm, sbatch, words):
    slurm(sbatch)
    with pytest.raises(InputError, match=words):
        dcolbm.update(project.config)


def test_a_controller_in_trouble_costs_no_job_its_place(project, slurm):
    """The queue can't be listed, and the second job is refused once."""
    project.config.write_text(
        project.config.read_text().replace("workers = 1", "workers = 2\nworker_wait = 3")
    )
    sbatch = 'echo 1 >> "$0.jobs"; [ $(wc -l < "$0.jobs") != 2 ] && echo 999999999'
    jobs = slurm(sbatch, squeue="! echo Socket timed out >&2")
    with pytest.raises(InputError, match="no worker has been connected for 3 s"):
        dcolbm.update(project.config)
    assert len(jobs()) == 3


class Network:
    """A hub and workers' hosts, each in a network namespace that reaches nothing else."""

    def __init__(self, start):
        self.start, self.name, self.hosts = start, f"dcolbm-{uuid.uuid4().hex[:8]}", []

    def add(self, host):
        subprocess.run(
            ["ip", "netns", "add", f"{self.name}-{host}"], check=True, capture_output=True
        )
        self.hosts.append(host)
        self.ip(host, "link set lo up")

    def on(self, host):
        return ["ip", "netns", "exec", f"{self.name}-{host}"]

    def ip(self, host, *lines):
        for line in lines:
            subprocess.run([*self.on(host), "ip", *line.split()], check=True)

    def scheduler(self):
        self.ip(
            "hub",
            "link add hub address 02:00:00:00:00:01 type bridge",
            "address add 10.77.0.1/24 dev hub",
            "link set hub up",
        )
        self.start(
            *self.on("hub"),
            *DASK,
            "scheduler",
            "--host",
            "10.77.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
        )

    def worker(self, k, log):
        self.add(k)
        self.ip(
            "hub",
            f"link add to{k} type veth peer name eth0 netns {self.name}-{k}",
            f"link set to{k} master hub up",
        )
        self.ip(k, f"address add 10.77.0.{k}/24 dev eth0", "link set eth0 up")
        line = [
            *self.on(k),
            *DASK,
            "worker",
            "10.77.0.1:8786",
            "--nthreads",
            "1",
            "--host",
            f"10.77.0.{k}",
        ]
        self.start("bash", "-c", f'exec "$@" 2> {log}', "-", *line)
        until(lambda: Path(log).exists() and "Registered to" in Path(log).read_text())

    def connect(self, k, connected):
        """Packets are dropped without a word."""
        self.ip("hub", f"link set to{k} {'master hub' if connected else 'nomaster'}")


@pytest.fixture
def network(start):
    network = Network(start)
    try:
        network.add("hub")
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this user can't make network namespaces")
    yield network
    for host in network.hosts:
        subprocess.run(["ip", "netns", "delete", f"{network.name}-{host}"], check=True)


def test_workers_that_are_cut_off(network, table, command, tmp_path):
    alone = dcolbm.fit(table, restarts=40)
    network.scheduler()
    for k in (2, 3):
        network.worker(k, tmp_path / f"{k}.log")
    options = {"before": network.on("hub")}
    fit = command(*LONG_FIT, "--scheduler", "10.77.0.1:8786", **options)
    under_way(fit)
    network.connect(2, False)
    time.sleep(1)
    network.connect(3, False)
    until(
        lambda: all(
            re.search("Stopping worker|Closing", (tmp_path / f"{k}.log").read_text())
            for k in (2, 3)
        )
    )
    assert fit.poll() is None
    for k in (2, 3):
        network.connect(k, True)
    network.worker(4, tmp_path / "4.log")
    assert "Traceback" not in fit.communicate(timeout=240)[1] and fit.returncode == 0
    pd.testing.assert_frame_equal(dcolbm.load(tmp_path / "out").samples, alone.samples)

    shutil.rmtree(tmp_path / "out")
    fit = command(*LONG_FIT, "--scheduler", "10.77.0.1:8786", "--worker-wait", 3, **options)
    under_way(fit)
    for k in (2, 3, 4):
        network.connect(k, False)
    assert "give --worker-wait" in one_line(fit.communicate(timeout=240)[1])
