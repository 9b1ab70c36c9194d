from contextlib import closing

import pytest

from tests.streams.sources.reading import Reader


@pytest.fixture
def reader():
    with closing(Reader()) as made:
        yield made
