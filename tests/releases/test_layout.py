from tests.releases import layout


def test_what_is_stored_is_as_recorded(tmp_path):
    """If this fails, follow "Changing a stored format" in docs/contributing.md."""
    assert {*layout.describe(None, tmp_path)} == {*layout.RECORDED.read_text().splitlines()}
