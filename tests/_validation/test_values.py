import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_consensus._probability.ties import settle_ties_in_place
from sklearn_consensus._validation import values

from ..strategies import random_probas


def read_probas(probas, *args, **options):
    return values.read_probas(lambda rows: probas[:, rows], *args, **options)


def literally_normalised(row):
    total = 0.0
    for value in row:
        total += value
    off = abs(total - 1) > 4.5e-16 * len(row) or max(row) > 1
    return [value / total for value in row] if off else row


@pytest.mark.parametrize("n_rows", [1, 7, 8, 300])
@pytest.mark.parametrize("n_classes", [2, 26, 300])
@pytest.mark.parametrize("rough", [slice(0), slice(1), slice(-1, None), slice(None)])
def test_the_bits_of_a_row_depend_on_that_row_alone(n_rows, n_classes, rough):
    probas = random_probas(1, n_rows, n_classes)
    probas[:, rough] *= 1 + 1e-7
    expected = [literally_normalised(row) for row in probas[0].tolist()]
    assert_array_equal(read_probas(probas)[0], expected)


def test_values_at_the_ends_of_the_range():
    probas = np.array([[[-0.0, 1.0], [0.0, np.nextafter(1, 2)], [5e-324, 1.0]]])
    assert_array_equal(read_probas(probas)[0], [[0, 1], [0, 1], [5e-324, 1]])
    probas[0, 2, 0] *= -1
    with pytest.raises(ValueError, match=r"row 2.*negative"):
        read_probas(probas)


def test_winners_are_clipped_and_levelled_row_by_row():
    rows = [[0, 1 + 2e-16], [0.5 - 2**-43, 0.5 + 2**-43], [0.5, 0.5], [0.4, 0.6]]
    expected = [[0, 1], [0.5, 0.5], [0.5, 0.5], [0.4, 0.6]]
    for part in (slice(None), *(slice(i, i + 1) for i in range(4))):
        probas = np.array(rows[part])
        assert_array_equal(settle_ties_in_place(probas), [1, 0, 0, 1][part])
        assert_array_equal(probas, expected[part])
