"""What can be told of docker-compose.yml and the Dockerfile without a Docker engine."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness import ROOT


def test_ports_are_published_on_loopback_only_and_each_once(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)


def test_every_server_has_a_health_check_and_a_volume_of_its_own(services):
    servers = [service for service in services.values() if "ports" in service]
    assert all(server["healthcheck"]["test"] for server in servers)
    volumes = [v["source"] for s in servers for v in s["volumes"] if v["type"] == "volume"]
    assert len(set(volumes)) == len(servers)


def test_the_files_that_are_built_and_mounted_exist(services):
    for service in services.values():
        if build := service.get("build"):
            assert Path(build["context"], build["dockerfile"]).is_file()
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or Path(volume["source"]).is_file()


def test_prometheus_scrapes_every_worker_where_it_listens(services):
    workers = {name: s for name, s in services.items() if "worker" in (s["command"] or [])}
    ports = {name: s["command"][s["command"].index("--port") + 1] for name, s in workers.items()}
    config = (ROOT / "deploy" / "prometheus" / "prometheus.yml").read_text()
    assert dict(re.findall(r'"([\w-]+):(\d+)"', config)) == ports
    assert [s["environment"]["FOOTFALL_HTTP_BIND"] for s in workers.values()] == ["0.0.0.0"] * 2


def test_the_workers_share_the_token_that_their_address_requires(services):
    [token] = {services[f"worker-{n}"]["environment"]["FOOTFALL_HTTP_TOKEN"] for n in (1, 2)}
    assert token


def test_clients_are_told_an_address_of_the_broker_that_they_can_reach(services):
    kafka = services["kafka"]
    advertised = re.findall(r"//([^,]+)", kafka["environment"]["KAFKA_ADVERTISED_LISTENERS"])
    commands = " ".join(word for s in services.values() for word in s["command"] or [])
    [inside], [port] = set(re.findall(r"--broker (\S+)", commands)), kafka["ports"]
    assert advertised == [inside, f"{port['host_ip']}:{port['published']}"]


def test_the_broker_is_the_release_that_the_tests_run(services):
    [version] = re.findall(r"^version=(.+)", (ROOT / ".ci" / "kafka").read_text(), re.MULTILINE)
    assert services["kafka"]["image"] == f"apache/kafka:{version}"


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv to build a wheel")
@pytest.mark.slow
def test_the_package_builds_from_what_dockerignore_lets_through(tmp_path):
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, tmp_path / name)
    subprocess.run(["uv", "build", "-q", "--wheel"], cwd=tmp_path, check=True)
