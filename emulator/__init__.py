"""The world, and all that users touch: scenarios, readings, engines, results and commands."""
