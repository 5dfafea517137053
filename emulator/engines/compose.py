"""A Compose file for one scenario, with a named service for each sensor."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from emulator.engines.container_paths import HOME, KEYS, PROJECT, RUNS
from emulator.scenario import Scenario

IMAGE = "hypomesh"
CHECKOUT = Path(__file__).parents[2]
CONFINEMENT = Path(__file__).with_name("confinement.yml")
WATCH_PORT = 8750
ARP_ENTRIES = 1024  # Linux's default gc_thresh3, for all containers of a host together

Service = dict[str, Any]


class Template(str):
    """Text in which Compose is meant to substitute variables."""


def service_names(ids: Sequence[str]) -> list[str]:
    """Each id, changed as little as makes it a distinct name for a service and a host."""
    taken, names = {"coordinator"}, list[str]()
    for name in ids:
        plain = re.sub(r"[^a-z0-9]+", "-", name.lower())[:30].strip("-")
        plain = plain if plain[:1].isalpha() else f"sensor-{plain}".rstrip("-")
        numbered = (f"{plain}-{number}" for number in itertools.count(len(names) + 1))
        names.append(next(free for free in itertools.chain([plain], numbered) if free not in taken))
        taken.add(names[-1])
    return names


def arp_warning(sensors: int, links: int) -> str | None:
    """Each end of a link needs an entry, and so does each end of a connection to the coordinator."""
    if (entries := 2 * (links + sensors)) <= ARP_ENTRIES:
        return None
    room = 2 ** (2 * entries - 1).bit_length()
    return (
        f"This network needs {entries:,} ARP entries, and by default Linux keeps {ARP_ENTRIES:,} for all "
        "containers together. Sensors would fail to reach each other. On the Docker host, first run: "
        f"sysctl -w net.ipv4.neigh.default.gc_thresh2={room // 2} net.ipv4.neigh.default.gc_thresh3={room}"
    )


def scenario_for_container(
    path: Path | None, settings: Sequence[str], scenario: Scenario
) -> tuple[list[str], list[Service]]:
    """The arguments and mounts. Inputs keep the host's paths, so the scenario means the same inside."""
    files = {".".join(key): file for key, file in scenario.files().items()}
    arguments, seen = [], list(files.values())
    for setting in settings:
        key = setting.partition("=")[0].strip()
        arguments.append(f"--set={key}={files[key]}" if key in files else f"--set={setting}")
    if path:
        folder = path.absolute().parent.resolve()
        arguments.append(str(folder / path.name))
        seen = [folder, *(file for file in [path.resolve(), *seen] if not file.is_relative_to(folder))]
    return arguments, [_mount(place, place) for place in dict.fromkeys(seen)]


def compose_file(
    *,
    ids: Sequence[str],
    arguments: Sequence[str],
    inputs: Sequence[Service],
    plugins: Sequence[Path],
    project: Path,
    image: str | None,
    limits: Service,
    watch_port: int | None,
) -> str:
    """`arguments` are the coordinator's, and `limits` each sensor's. Results go to `project`/runs."""
    mounted = [HOME / "plugins" / str(number) / plugin.name for number, plugin in enumerate(plugins, 1)]
    loading = [f"--plugin={place}" for place in mounted]
    code = [_mount(plugin.resolve(), place) for plugin, place in zip(plugins, mounted, strict=True)]
    confined = yaml.safe_load(CONFINEMENT.read_bytes())["services"]
    common = {"image": image or IMAGE, "pull_policy": "missing" if image else "never", "networks": ["mesh"]}
    # The coordinator starts after every sensor, so that it is stopped first and can end the run in order.
    wait = Template(f"HYPOMESH_WAIT=${{HYPOMESH_WAIT:-{120 + 10 * len(ids)}}}")
    sensor = common | confined["sensor"] | limits | {"volumes": [f"keys:{KEYS}:ro", *code]}
    sensor["environment"] = [wait, "HYPOMESH_SILENCE"]
    sensors = {
        service: sensor | {"command": ["agent", "coordinator", f"--name={name}", *loading]}
        for service, name in zip(service_names(ids), ids, strict=True)
    }
    coordinator: Service = common | confined["coordinator"]
    coordinator |= {
        "command": ["coordinate", *loading, *arguments],
        "environment": ["HYPOMESH_WAIT", "HYPOMESH_SILENCE", f"HOME={Path.home()}"],  # for ~ in a path
        "depends_on": list(sensors),
        "volumes": [
            f"keys:{KEYS}",
            _mount(project / "runs", RUNS) | {"read_only": False, "bind": {"create_host_path": True}},
            _mount(project, PROJECT),
            *inputs,
            *code,
        ],
    }
    networks: Service = {"mesh": {"internal": True}}
    if not image and (CHECKOUT / "Dockerfile").exists():
        build = {"context": str(CHECKOUT), "args": ["BASE_IMAGE"]}
        coordinator |= {"build": build, "pull_policy": "build"}
        if not plugins:  # which may import anything that the coordinator can
            for service in sensors.values():
                service["image"] = f"{IMAGE}-sensor"
            next(iter(sensors.values())).update(build=build | {"target": "sensor"}, pull_policy="build")
    if watch_port is not None:
        coordinator["command"] += ["--watch", "--watch-bind=0.0.0.0", f"--watch-port={watch_port}"]
        coordinator |= {"ports": [f"127.0.0.1:{watch_port}:{watch_port}"], "networks": ["mesh", "watch"]}
        networks["watch"] = {}  # Docker publishes no port from an internal network
    document = {
        "services": {"coordinator": coordinator, **sensors},
        "networks": networks,
        "volumes": {"keys": {}},
    }
    text = yaml.safe_dump(_literal(document), sort_keys=False, default_flow_style=None, width=110)
    return f"# Written by `hypomesh compose`. Write it again when the scenario's sensors change.\n{text}"


def _mount(source: Path, target: Path) -> Service:
    return {"type": "bind", "source": str(source), "target": str(target), "read_only": True}


def _literal(value: Any) -> Any:
    """A copy in which Compose finds no variable to substitute."""
    if isinstance(value, Template):
        return str(value)
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return value.replace("$", "$$") if isinstance(value, str) else value
