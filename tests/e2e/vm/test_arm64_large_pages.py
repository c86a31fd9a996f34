"""`tools/test arm64` runs this on a host whose kernel has pages of 16 KiB."""

import pytest

pytestmark = pytest.mark.arm64


def test_a_host_with_larger_pages_is_refused_by_name(carrel):
    assert "has pages of 16 KiB" in carrel("run", "--", "true", status=125).error
    assert "has pages of 16 KiB" in carrel("doctor", status=1).text
