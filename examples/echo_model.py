from dataclasses import dataclass

from hypomesh import Model


@dataclass(frozen=True, kw_only=True)
class Echo(Model):
    """The time that a sound takes to the source and back, in milliseconds."""

    name = "echo"
    speed: float = 343.0  # metres a second

    def __post_init__(self):
        super().__post_init__()
        self.require_positive("speed")

    def mean(self, points):
        return 2000 * self.distance(points) / self.speed
