"""Two ways to run the same sensors: a process each, or all in this one."""
