"""The programs that are timed. Each runs in its own process and fills an output folder."""
