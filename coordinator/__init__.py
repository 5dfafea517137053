"""Plans once, admits sensors, pushes memberships and collects reports."""
