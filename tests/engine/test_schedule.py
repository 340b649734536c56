from itertools import pairwise

import pytest

from teabud_mm.engine.schedule import Schedule


def test_learning_rate_and_momentum_by_hand():
    schedule = Schedule(epochs=10, batches_per_epoch=50, batch_size=16)
    # The warm-up is 150 batches. Batch 75 is halfway, in the second epoch.
    assert schedule.learning_rate(0, 0.01, is_bias=False) == 0
    assert schedule.learning_rate(0, 0.01, is_bias=True) == 0.1
    assert schedule.learning_rate(75, 0.01, is_bias=False) == pytest.approx(0.00901 / 2)
    assert schedule.learning_rate(75, 0.01, is_bias=True) == pytest.approx((0.1 + 0.00901) / 2)
    assert schedule.learning_rate(150, 0.01, is_bias=True) == pytest.approx(0.00703)
    assert schedule.learning_rate(499, 0.01, is_bias=False) == pytest.approx(0.00109)
    assert [schedule.momentum(batch, 0.9) for batch in (0, 75, 150)] == pytest.approx(
        [0.8, 0.85, 0.9]
    )


def test_the_warm_up_lasts_at_least_100_batches():
    assert Schedule(300, 4, 32).momentum(50, 0.9) == pytest.approx(0.85)


def test_accumulation_ramps_from_1_to_the_nominal_batch():
    steps = sorted(Schedule(10, 50, 16).step_batches())
    assert steps[:25] == list(range(25))
    assert steps[25:28] == [26, 28, 30]
    assert {b - a for a, b in pairwise(steps) if a > 130} == {4}


@pytest.mark.parametrize(("batch_size", "nominal"), [(8, None), (64, 64), (200, 64)])
def test_no_accumulation(batch_size, nominal):
    assert Schedule(5, 40, batch_size, nominal).step_batches() == set(range(200))


@pytest.mark.parametrize(
    ("batch_size", "nominal", "factor"),
    [(16, 64, 1), (24, 64, 72 / 64), (128, 64, 2), (8, None, 1)],
)
def test_weight_decay_follows_the_images_in_a_step(batch_size, nominal, factor):
    assert Schedule(1, 1, batch_size, nominal).weight_decay(1) == pytest.approx(factor)
