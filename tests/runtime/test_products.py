"""Products in pieces, against numpy's own."""

import numpy as np
import pytest

from edgecombo_runtime.products import ONE_THREAD, product

SIZES = [(0, 3, 4), (5, 7, 3), (2001, 23, 22), (25, 40, 1403), (3, 5000, 40)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sizes", SIZES)
def test_pieces_make_up_the_product_and_each_is_small(sizes, dtype, monkeypatch):
    rows, inner, columns = sizes
    random, work, matmul = np.random.default_rng(0), [], np.matmul
    left = random.integers(-9, 9, (rows, inner)).astype(dtype)
    right = random.integers(-9, 9, (columns, inner)).astype(dtype).T

    def counted(first, second, out):
        work.append(len(first) * second.size)
        matmul(first, second, out)

    monkeypatch.setattr(np, "matmul", counted)
    result = product(left, right)
    np.testing.assert_array_equal(result, left @ right, strict=True)
    assert result.flags.c_contiguous
    assert max(work, default=rows * inner * columns) <= ONE_THREAD
