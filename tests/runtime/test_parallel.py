import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from auramask_rt.runtime.parallel import in_bands


@example(height=3, width=100_000)
@given(height=st.integers(1, 2000), width=st.integers(1, 3000))
def test_every_row_is_made_once(height, width):
    picture = np.zeros((height, width), np.uint16)
    in_bands(lambda rows: picture[rows] + np.arange(rows.start, rows.stop)[:, None] + 1, picture)
    assert (picture == np.arange(1, height + 1)[:, None]).all()
