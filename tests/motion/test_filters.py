import itertools

import numpy as np
import pytest
from scipy.signal import savgol_filter

from normlang.motion.filters import savgol_matrix


@pytest.mark.parametrize("length", [15, 40])
def test_savgol_equals_scipys(length):
    signal = np.random.default_rng(0).normal(size=length)
    for window, order, deriv in itertools.product([4, 5, 8, 15], [0, 1, 2, 3], [0, 1, 2]):
        expected = savgol_filter(signal, window, order, deriv=deriv, delta=0.1)
        assert savgol_matrix(length, window, order, deriv, 0.1) @ signal == pytest.approx(expected, abs=1e-7)


def test_windows_fit_the_signal_and_the_order():
    signal = np.random.default_rng(0).normal(size=8)
    assert savgol_matrix(8, 15, 2, 1, 0.1) @ signal == pytest.approx(savgol_filter(signal, 8, 2, deriv=1, delta=0.1))
    assert savgol_matrix(8, 1, 2, 1, 0.5) @ signal == pytest.approx(savgol_filter(signal, 3, 2, deriv=1, delta=0.5))
    assert savgol_matrix(1, 8, 2, 0, 0.1).tolist() == [[1.0]]
