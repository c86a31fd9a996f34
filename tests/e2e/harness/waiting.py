"""Every timeout in a test is written for real hardware, and scaled here for the lab."""

import os
import time


def scaled(seconds):
    return seconds * float(os.environ.get("CARREL_TIME_SCALE", "1"))


def wait_until(condition, what="the condition holds", timeout=10):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + scaled(timeout)
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(scaled(0.02))
    return value
