"""The largest inputs that are accepted. Each is checked before anything of that size is allocated."""

SENSORS = 10_000
HYPOTHESES = 2_000_000
LINKS = 1_000_000
ROUNDS = 100_000_000
TABLE_BYTES = 2**30
SCENARIO_BYTES = 2**22
MAGNITUDE = 1e15  # of a coordinate, reading or model parameter, so that its fourth power is finite
