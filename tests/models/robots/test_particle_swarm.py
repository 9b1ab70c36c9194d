import numpy as np
import pytest

from footfall.models.robots.particle_swarm import minimise


def search(target, base, iterations=200):
    def bowl(points):
        return ((points - target) ** 2).sum(axis=1)

    return minimise(bowl, np.float32(base), 30, iterations, np.random.default_rng(1))


def test_it_finds_the_bottom_of_a_bowl():
    assert search([3, -0.5, 8], [1, -2, 4]) == pytest.approx([3, -0.5, 8], abs=1e-3)


def test_multipliers_stay_between_a_tenth_and_ten():
    assert search([100, -5], [2, 2]) == pytest.approx([20, 0.2])


def test_a_base_that_cannot_be_beaten_comes_back():
    assert search([1, 2, 3], [1, 2, 3], iterations=3).tolist() == [1, 2, 3]
