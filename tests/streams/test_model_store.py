import json

import pytest

from footfall.models.errors import FootfallError
from footfall.models.robots.features import scale
from footfall.streams.model_store import load_model, save_model
from tests.models.robots.cases import crawling, snapshot

RULE = {"centres": [0], "widths": [1], "slopes": [0.5], "intercept": 0.25}
SMALL = {"format": 1, "version": "v", "features": ["blank_referer_share"], "rules": [RULE]}


def test_a_saved_model_is_read_back(tmp_path):
    save_model(load_model(), tmp_path / "model.json")
    assert load_model(tmp_path / "model.json") == load_model()


def test_a_model_uses_the_features_that_it_names(tmp_path):
    (path := tmp_path / "model.json").write_text(json.dumps(SMALL))
    features = snapshot(crawling(3))
    assert load_model(path).scores(scale([features])).tolist() == [0.75]


def test_a_model_without_calibration_has_a_threshold(tmp_path):
    (path := tmp_path / "model.json").write_text(json.dumps(SMALL))
    assert load_model(path).threshold(0.005) == 0.7


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        ("a log line", "not a usable"),
        ({"format": 2}, "upgrade footfall"),
        (SMALL | {"features": ["aura"]}, "no feature named 'aura'"),
        (SMALL | {"rules": []}, "not a usable"),
        (SMALL | {"rules": [RULE | {"widths": [0]}]}, "not a usable"),
        (SMALL | {"rules": [RULE | {"slopes": []}]}, "for each feature"),
        (SMALL | {"false_rates": [0.1]}, "needs 9 shares"),
        (SMALL | {"false_rates": [0] * 8 + [1]}, "the largest first"),
    ],
)
def test_a_bad_file_is_a_clear_error(tmp_path, content, message):
    path = tmp_path / "model.json"
    if content is not None:
        path.write_text(json.dumps(content))
    with pytest.raises(FootfallError, match=message):
        load_model(path)
