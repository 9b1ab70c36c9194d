import json
import shutil
import subprocess

import pytest

from tests.harness import ROOT


@pytest.fixture(scope="session")
def services():
    """The services of docker-compose.yml, as Compose itself reads them. It needs no engine."""
    for command in ["docker", "compose"], ["docker-compose"]:
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True)
            if version.returncode == 0 and not version.stdout.startswith(b"1."):
                config = subprocess.check_output([*command, "config", "--format=json"], cwd=ROOT)
                return json.loads(config)["services"]
    pytest.skip("needs Docker Compose 2 or later, as `docker compose` or `docker-compose`")
