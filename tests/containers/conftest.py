import os
import shutil
from pathlib import Path

import pytest

from tests.containers.docker import IMAGE, Project, docker, fresh_clone


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """The project as a user gets it, with its image built."""
    wheels = os.environ.get("HYPOMESH_WHEELS")
    folder = fresh_clone(tmp_path_factory.mktemp("clone"), Path(wheels) if wheels else None)
    docker("compose", "build", cwd=folder, env={"HYPOMESH_IMAGE": IMAGE}, timeout=1200)
    return folder


@pytest.fixture
def project(clone, tmp_path):
    project = Project(clone, tmp_path / "compose.log")
    yield project
    print(project.log.read_text() if project.log.exists() else "")
    project.remove()
    shutil.rmtree(clone / "runs", ignore_errors=True)
