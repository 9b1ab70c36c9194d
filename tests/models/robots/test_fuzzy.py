import math

import numpy as np
import pytest

from footfall.models.robots.fuzzy import Sugeno, assemble, terms_of


def by_the_book(centres, widths, proposals, row):
    firings = [
        math.prod(math.exp(-(((x - c) / w) ** 2) / 2) for x, c, w in zip(row, cs, ws, strict=True))
        for cs, ws in zip(centres, widths, strict=True)
    ]
    return np.average([np.dot(p[:-1], row) + p[-1] for p in proposals], weights=firings)


@pytest.mark.parametrize("rules", [1, 2, 7])
def test_many_systems_at_once_match_the_definition(rules):
    random = np.random.default_rng(rules)
    centres, widths = random.uniform(0.3, 1, (2, rules, 5, 4))
    proposals, rows = random.normal(size=(rules, 5, 5)), random.random((6, 4))
    expected = [
        [by_the_book(centres[:, n], widths[:, n], proposals[:, n], row) for row in rows]
        for n in range(5)
    ]
    outputs = Sugeno(assemble(centres, widths, proposals)).outputs(terms_of(rows))
    np.testing.assert_allclose(outputs, expected, atol=1e-9)


def test_an_input_far_from_every_rule_goes_to_the_nearest():
    system = np.array([[0, 0.001, 0, 10], [0.1, 0.001, 0, 20]])
    assert Sugeno(system).outputs(terms_of(np.array([[1.0]]))) == pytest.approx([20])
