"""A pytest plugin for the tests of carrel-gateway."""

from contextlib import ExitStack

import pytest
from gateway_rig import Gateway, RawServer


@pytest.fixture
def start(tmp_path):
    """start(spec, secrets) gives a Gateway that lasts for the test."""
    with ExitStack() as gateways:
        yield lambda *args, **options: gateways.enter_context(Gateway(tmp_path, *args, **options))


@pytest.fixture
def raw():
    """raw(handle) gives a RawServer that lasts for the test. Bytes are a fixed answer."""
    def make(handle, **options):
        def fixed(head, reader, stream):
            stream.sendall(handle)

        return servers.enter_context(RawServer(handle if callable(handle) else fixed, **options))

    with ExitStack() as servers:
        yield make
