"""What all tables of a scenario have in common."""

from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from emulator.scenario.limits import MAGNITUDE

LARGEST = 2**62  # of a whole number that a message carries
Number = Annotated[float, Field(ge=-MAGNITUDE, le=MAGNITUDE)]
Place = Annotated[list[Number], Field(min_length=2, max_length=3)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    # Pairs of groups of keys that say the same thing in different ways.
    EXCLUSIVE: ClassVar[list[tuple[set[str], set[str]]]] = []

    @model_validator(mode="after")
    def _one_way_only(self) -> Self:
        given = {key for key, value in self if value is not None}
        for some, others in self.EXCLUSIVE:
            if given & some and given & others:
                raise ValueError(f"give {min(given & some)} or {min(given & others)}, not both")
        return self
