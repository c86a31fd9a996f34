"""How time and memory grow with a job. It is here because it plays guests with the harness."""
