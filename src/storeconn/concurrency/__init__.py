"""Tasks, threads and background loops, for every layer above."""
