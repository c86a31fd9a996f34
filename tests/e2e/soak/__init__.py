"""The soak. See `run`."""
