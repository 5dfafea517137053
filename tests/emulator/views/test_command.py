import shutil

import click
import pytest
from click.testing import CliRunner

from emulator.cli.options import watch_options
from tests.emulator.views.driving import MARKUP
from tests.scripts import hypomesh_command


def test_a_run_writes_its_report_and_shows_a_name_as_text(square, tmp_path):
    done = hypomesh_command("run", square, "--out", tmp_path / "run")
    assert done.returncode == 0
    assert any(line.startswith(MARKUP + " ") for line in done.stdout.splitlines())
    assert MARKUP not in (tmp_path / "run" / "report.html").read_text()


def test_a_moved_folder_is_drawn_again_the_same(faulty, tmp_path):
    moved = shutil.copytree(faulty.folder, tmp_path / "faulty", ignore=shutil.ignore_patterns("report.html"))
    assert hypomesh_command("report", moved).stdout.strip() == str(moved / "report.html")
    assert (moved / "report.html").read_bytes() == (faulty.folder / "report.html").read_bytes()


def test_no_file_of_the_user_is_overwritten(faulty, tmp_path):
    mine = tmp_path / "comparison.html"
    mine.write_text("mine")
    assert (
        hypomesh_command("report", faulty.folder, faulty.folder, cwd=tmp_path).stdout == "comparison-2.html\n"
    )
    refused = hypomesh_command("report", faulty.folder, "--out", mine)
    assert (refused.returncode, mine.read_text()) == (2, "mine")
    assert "already exists" in refused.stderr


@pytest.mark.parametrize(
    ("name", "text"), [("result.json", None), ("scenario.toml", None), ("scenario.toml", "[")]
)
def test_a_damaged_folder_gets_a_message(faulty, tmp_path, name, text):
    damaged = shutil.copytree(faulty.folder, tmp_path / "damaged")
    (damaged / name).write_text(text) if text else (damaged / name).unlink()
    refused = hypomesh_command("report", damaged)
    assert refused.returncode == 2
    assert name in refused.stderr
    assert "Traceback" not in refused.stderr


def test_a_port_needs_watch():
    refused = hypomesh_command("run", "--watch-port", "8000")
    assert refused.returncode == 2
    assert "--watch-port needs --watch" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "watch"),
    [
        ("", None),
        ("--watch", ("127.0.0.1", 0)),
        ("--watch --watch-bind 0.0.0.0 --watch-port 80", ("0.0.0.0", 80)),
    ],
)
def test_watch_options_become_one_address(arguments, watch):
    given = []
    command = click.command("any")(watch_options(lambda watch: given.append(watch)))
    CliRunner().invoke(command, arguments)
    assert given == [watch]
