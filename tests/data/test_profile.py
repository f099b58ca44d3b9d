import numpy as np

from fetsgan_jax.data.profile import Profile
from tests.support import bare_series


def test_contrasts_magnify_the_gap_between_close_channels_and_leave_a_trend_alone():
    level, gap, other = np.random.default_rng(0).normal(size=(3, 5000))
    rows = np.column_stack([level + 0.2 * gap, level - 0.2 * gap, level + other])
    profile = Profile.fit(bare_series(rows), rows, [False, False, True], 1, 0.0, False)
    found = rows @ np.array(profile.contrasts)
    np.testing.assert_allclose(np.cov(found[:, :2].T), np.eye(2), atol=0.05)
    np.testing.assert_allclose(found[:, 2], rows[:, 2], rtol=0.01)
