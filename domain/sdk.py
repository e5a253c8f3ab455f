"""Neuron SDK releases. Users know the SDK's number; the dataset records the compiler's."""

from typing import NamedTuple


class Release(NamedTuple):
    number: str
    compiler: str
    """Without its `+build`."""


RELEASES = (
    Release("2.33", "2.28.7631.0"),
    Release("2.34", "2.29.16866.0"),
)


def release_of(compiler: str) -> Release | None:
    version = compiler.partition("+")[0]
    return next((release for release in RELEASES if release.compiler == version), None)
