"""Local weights on a real Ray cluster, which stays on loopback."""

import os
import secrets
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

import cseval
from tests.support.commands import build_command, run_cli, write_quiz
from tests.support.mock_server import MockServer
from tests.support.tiny_models import save_tiny_model


@pytest.fixture(scope="module")
def cluster():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    usage_server = MockServer(lambda call: {})
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file a head node queries cloud metadata addresses, even with usage
        # reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        # Ray's processes are short-lived, and collecting takes a quarter of their import time.
        Path(home, "sitecustomize.py").write_text("import gc; gc.disable()")
        env = {
            "HOME": home,
            "PYTHONPATH": os.pathsep.join(filter(None, [home, os.environ.get("PYTHONPATH")])),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            # With reports off, a head node still reports that they are off.
            "RAY_USAGE_STATS_REPORT_URL": usage_server.url,
            # Makes Ray use 127.0.0.1, and not look for its address by a route to the internet.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            # At the default of 15, the other tests would leave the workers almost no CPU time.
            "RAY_worker_niceness": "0",
            # An actor with its own environment variables can't use a prestarted worker.
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_enable_metrics_collection": "0",
        }
        arguments = f"start --head --block --port={port} --num-cpus=2 --num-gpus=0"
        arguments += " --include-dashboard=false --node-ip-address=127.0.0.1"
        arguments += " --object-store-memory=100000000 --no-monitor --include-log-monitor=false"
        ray = [Path(sys.executable).with_name("ray"), *arguments.split(), f"--temp-dir={home}"]
        with subprocess.Popen(
            ray, env=os.environ | env | {"PYTHONUNBUFFERED": "1"}, stdout=subprocess.PIPE, text=True
        ) as process:
            head = psutil.Process(process.pid)
            try:
                assert any("runtime started" in line for line in process.stdout)
                yield head, env | {"RAY_ADDRESS": f"127.0.0.1:{port}"}
            finally:
                for child in [*head.children(recursive=True), head]:
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
                usage_server.stop()


def count_replies(run_directory):
    """By one query, since opening the whole run ten times a second would occupy a core."""
    uri = f"file:{run_directory}/run.sqlite?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(uri, uri=True)) as connection:
        return connection.execute("SELECT count(*) FROM events WHERE kind = 'reply'").fetchone()[0]
    return 0


def test_two_workers_match_one_process_when_one_is_killed(cluster):
    head, env = cluster
    name = save_tiny_model("model", sampling={"do_sample": True})
    expected = cseval.run(cseval.ModelSpec(name, max_tokens=12), write_quiz(100))

    settings = ["--max-tokens", 12, "--workers", 2, "--concurrency", 2, "--out", "out"]
    arguments = build_command("run", name, "--data", write_quiz(100), *settings)
    with subprocess.Popen(arguments, env=os.environ | env) as driver:
        while driver.poll() is None and count_replies("out") < 4:
            time.sleep(0.1)
        workers = [p for p in head.children(recursive=True) if p.name().startswith("ray::_Worker")]
        assert len(workers) == 2
        workers[0].kill()
        assert count_replies("out") < 100
    assert driver.returncode == 0
    distributed = cseval.open_run("out")
    assert [r.reply.text for r in distributed.results] == [r.reply.text for r in expected.results]


def test_worker_count_above_cluster_capacity_is_rejected(cluster):
    process = run_cli(
        "run", save_tiny_model("model"), "--data", write_quiz(1), "--workers", 3, env=cluster[1]
    )
    assert process.returncode == 2
    assert "capacity of 2" in process.stderr
