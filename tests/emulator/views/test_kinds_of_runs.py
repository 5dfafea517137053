"""A report shows what its run has, and nothing else."""

import csv
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from emulator.engines.driving import Listener
from emulator.results.folder import load_run
from emulator.views.report import write_report
from emulator.views.summary import headline
from tests.emulator.views.driving import choose, details, on_screen, simulate, table, traces, visit
from tests.labels import Bench

STORED = Path(__file__).parents[2] / "stored" / "format-1"


def test_a_folder_of_format_1_is_drawn_whole(page, tmp_path):
    stored = load_run(shutil.copytree(STORED, tmp_path / "old"))
    visit(page, write_report(stored))
    expect(page.locator("h1")).to_have_text(headline(stored))
    for figure in "map", "convergence", "bytes", "memory", "links":
        assert traces(page, figure)
    assert [row[2:4] for row in table(page, "faults")] == [
        ["every link", "20% of messages are lost"],
        ["east", "down, and all state is lost"],
    ]
    choose(page, next(name for name in stored.ids if name != "east"))
    assert details(page)["Its answer"] == "({x:g}, {y:g})".format(**stored.result["estimate"])
    page.get_by_label("Round", exact=True).fill("1")
    expect(page.locator("#details")).to_contain_text("not kept")


def test_a_track_with_its_true_path_and_energy(page, square, tmp_path):
    settings = "motion={step=1.5, window=8}", "rounds=64", "radio.kind=802.15.4", "assignment.capacity=300"
    run = simulate(tmp_path / "run", *settings, scenario=square)
    rows = list(csv.DictReader(run.answers_csv.read_text().splitlines()))
    means, truths = (
        [[float(row[f"{kind}_{axis}"]) for axis in "xy"] for row in rows] for kind in ("mean", "true")
    )
    visit(page, run.folder / "report.html")
    drawn = traces(page)
    assert len(means) == 8
    assert (drawn["track"], drawn["true path"], drawn["true source"]) == (means, truths, truths[-1:])
    errors = page.eval_on_selector("#track .plot", "(plot) => plot.data[0].y")
    np.testing.assert_allclose(errors, np.hypot(*(np.array(means) - truths).T), atol=1e-5)
    expect(page.locator("#tiles")).to_contain_text(f"Median error{run.result['track']['error_median']:.2f} m")
    assert not any(
        text in page.locator("body").inner_text() for text in ("is known", "Not decided", "ull storage")
    )

    slider = page.get_by_label("Round", exact=True)
    slider.fill(str(int(slider.get_attribute("max")) - 4))
    now = int(page.locator("output").inner_text().split()[1])
    assert traces(page)["track"] == means[: sum(int(row["round"]) <= now for row in rows)] != means

    expect(page.locator("#tiles")).to_contain_text("Lifetime")
    spent = sum(joules for series in traces(page, "energy").values() for _, joules in series)
    assert spent == pytest.approx(run.result["radio"]["joules"])
    expect(page.locator("#energy-places svg")).to_contain_text(run.result["radio"]["first_flat"])


def test_tags_in_degrees_with_an_ignored_sensor(page, tmp_path):
    metres = {"a": (-20, -20), "b": (20, -20), "c": (20, 20), "Deaf": (-20, 20)}
    tags = {"keys": (5, 9), "=<b>": (-11, -3)}
    sensors = (f"{name},{y / 110_574},{10 + x / 111_319}" for name, (x, y) in metres.items())
    readings = (
        f"{t},{name},{tag},{np.hypot(*np.subtract(at, place))}"
        for t in range(3)
        for tag, place in tags.items()
        for name, at in metres.items()
    )
    (tmp_path / "sensors.csv").write_text("\n".join(["sensor,lat,lon", *sensors]))
    (tmp_path / "readings.csv").write_text("\n".join(["t,sensor,tag,value", *readings]))
    (tmp_path / "scenario.toml").write_text(
        """area = { x = [-20, 20], y = [-20, 20], cell = 2 }
        sensors.file = "sensors.csv"
        readings = { file = "readings.csv", ignore = ["deaf"] }
        model = { kind = "range", sigma = 0.5 }"""
    )
    visit(page, simulate(tmp_path / "run", scenario=tmp_path / "scenario.toml").folder / "report.html")
    assert [row[:3] for row in table(page, "tags")] == [
        ["keys", "source", "(5, 9)"],
        ["=<b>", "source", "(-11, -3)"],
    ]
    assert traces(page)["tags"] == [[5, 9], [-11, -3]]
    assert set(tags) <= set(page.locator("#map svg text").all_text_contents())
    expect(page.locator("#map .caption")).to_contain_text(
        "The origin (0, 0) is at lat 0.000000, lon 10.000000."
    )
    np.testing.assert_allclose(traces(page)["ignored"], [metres["Deaf"]], atol=0.01)
    choose(page, "Deaf")
    assert details(page)["Status"] == "ok, ignored"


def test_a_sensor_that_lies_is_marked_and_so_is_its_exclusion(page, tmp_path):
    lie = 'faults=[{kind="bias", sensors=["s03"], amount=60}]'
    run = simulate(tmp_path / "run", "sensors.count=8", "rounds=16", lie)
    assert run.result["excluded"] == ["s03"]
    visit(page, run.folder / "report.html")
    drawn, liar = traces(page), run.result["agents"]["s03"]
    assert drawn["left out"] == drawn["made to lie"] == [[liar["x"], liar["y"]]]
    choose(page, "s03")
    assert details(page)["Faults"] == "bias: 60 is added to each reading"
    expect(page.locator("#details")).to_contain_text("the others contradict")


def test_labels_and_one_way_links_are_drawn_without_metres(page, tmp_path):
    settings = {"inference.rule": "geometric", "network": {"kind": "ring", "directed": True}, "rounds": 200}
    settings["faults"] = [{"kind": "forge", "sensors": ["n4"], "until": 3, "settings": {"strength": 1}}]
    run = Bench(tmp_path).run(settings, out=tmp_path / "run")
    page.goto((run.folder / "report.html").as_uri())
    expect(page.locator("body")).to_have_attribute("data-ready", "true")
    expect(page.locator("#details")).to_contain_text("storm")
    expect(page.locator("#map .plot")).to_contain_text("flood")
    assert "one way" in traces(page)
    choose(page, "n1")
    text = page.locator("body").inner_text()
    assert "(m)" not in text and "Position" not in text and "wrong label" in text and "forge" in text


class Interrupter(Listener):
    def started(self, network, control_folder):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("settings", "listeners", "told"),
    [
        (["inference.rule=central"], [], "up to 300 of 300"),
        (["sensors.count=1", "rounds=1"], [], "ambiguous"),
        (['faults=[{kind="partition", sensors=["s01"]}]'], [], "Not confirmed: the network ended in parts"),
        (["settle_rounds=1"], [], "had not settled"),
        (["source.at=none", "model.kind=counts"], [], "Findingno source"),
        (['faults=[{kind="crash", sensors=["s01", "s02", "s03", "s04"]}]'], [], "no live sensor"),
        ([], [Interrupter()], "interrupted after round 0"),
        (
            ["sensors.count=300", "rounds=2", "settle_rounds=0", "assignment.capacity=5"],
            [],
            "from most to least",
        ),
    ],
    ids=[
        "one holder",
        "no links",
        "partition",
        "unsettled",
        "no source",
        "no estimate",
        "interrupted",
        "300 sensors",
    ],
)
def test_unusual_runs_are_drawn(page, tmp_path, settings, listeners, told):
    odd = simulate(tmp_path / "odd", "sensors.count=4", "rounds=8", *settings, listeners=listeners)
    visit(page, odd.folder / "report.html")
    text = page.locator("body").inner_text()
    assert told in text.replace("Finding\n", "Finding")
    assert not any(word in text for word in ("NaN", "undefined", "Infinity", "null", "∞"))
    assert bool({"estimate", "answer of A"} & set(traces(page))) == (
        odd.result["estimate"]["hypothesis"] is not None
    )


@pytest.mark.parametrize("count", [30, 2500])
def test_listed_hypotheses_and_a_recording_with_no_true_source(page, tmp_path, count):
    places = np.r_[[[20.0, 12.0]], np.random.default_rng(1).uniform(0, 10, (count - 1, 2))]
    np.savetxt(tmp_path / "places.csv", places, delimiter=",", header="x,y", comments="")
    (tmp_path / "sensors.csv").write_text("sensor,x,y\na,20,0\nb,4,12\nc,29,24\n")
    (tmp_path / "readings.csv").write_text("t,sensor,value\n0,a,12.1\n1,b,15.8\n2,c,15.1\n")
    files = {"area": "places", "sensors": "sensors", "readings": "readings"}
    scenario = tmp_path / "scenario.toml"
    scenario.write_text("".join(f'{key}.file = "{name}.csv"\n' for key, name in files.items()))
    visit(page, simulate(tmp_path / "run", "model.kind=range", scenario=scenario).folder / "report.html")
    drawn = traces(page, "map")
    assert drawn["estimate"] == [[20, 12]]
    assert "true source" not in drawn
    expect(page.locator("#convergence")).to_contain_text("no single true source is known")
    page.mouse.move(*on_screen(page, 20.1, 12))
    expect(page.locator("#details h2")).to_have_text("Hypothesis 0")
