"""The coordinator and the sensors as separate programs, in containers or on other hosts."""
