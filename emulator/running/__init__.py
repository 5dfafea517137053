"""Running a scenario. `launch.run` does it all; the other modules are light enough to import alone."""
