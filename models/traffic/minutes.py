"""One minute of traffic, in a form that can be merged."""

from msgspec import Struct


class Minute(Struct, gc=False):
    start: int
