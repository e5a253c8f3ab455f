"""What the docs show is still there: routes, JSON keys, CSV columns, tools and flags."""

from tests.support import interface


def test_released_routes_keys_columns_tools_and_flags_are_still_there(sample_server):
    assert not set(interface.PINNED.read_text().splitlines()) - interface.names(sample_server)
