import pytest

from tests.releases import surface
from tests.releases.release import RELEASES


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.folder.name)
def test_all_that_a_release_offered_is_still_there(release, tmp_path):
    assert not release.listing("surface") - set(surface.describe(release, tmp_path))
