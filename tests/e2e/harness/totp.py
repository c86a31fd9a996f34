"""A site's side of RFC 6238, on Python's own HMAC."""

import base64
import hmac
import os
import time


def new_seed(size=20):
    return base64.b32encode(os.urandom(size)).decode().rstrip("=")


def code_at(seed, seconds, period=30, digits=6, algorithm="sha1"):
    key = base64.b32decode(seed + "=" * (-len(seed) % 8))
    mac = hmac.digest(key, int(seconds // period).to_bytes(8), algorithm)
    number = int.from_bytes(mac[mac[-1] % 16:][:4]) % 2**31
    return str(number % 10**digits).zfill(digits)


def codes_since(seed, began, **settings):
    """All that have been current since that time."""
    return {code_at(seed, second, **settings) for second in range(int(began), int(time.time()) + 1)}
