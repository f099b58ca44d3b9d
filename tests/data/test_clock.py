import dataclasses

import numpy as np

from fetsgan_jax.data.clock import DAY, Clock, to_seconds
from fetsgan_jax.data.series import Series

RNG = np.random.default_rng(0)


def dated(times):
    series = Series.from_array(RNG.normal(size=(len(times), 1)))
    return Clock.fit(dataclasses.replace(series, times=times.astype("datetime64[us]")), 24)


def test_hourly_data_has_a_day_and_a_week_and_starts_on_the_hour():
    clock = dated(np.datetime64("2024-01-01T00") + np.arange(1000))
    assert clock.periods == [DAY, 7 * DAY]
    origins = clock.origins_for(2000, RNG)
    assert set(origins % DAY / 3600) == set(range(24))
    six = clock.origins_for(1, RNG, "2024-03-05 06:00")
    assert clock.phases(six, 0)[0, 0] == 0.25


def test_business_days_skip_the_weekend():
    clock = dated(np.busday_offset("2024-01-01", np.arange(100)))
    friday, monday = to_seconds(np.array(["2024-01-05", "2024-01-08"], "datetime64[D]"))
    assert clock.advance(np.array([friday]), np.array([1])) == monday


def test_a_cycle_is_found_without_timestamps_and_none_in_a_random_walk():
    wave = np.sin(2 * np.pi * np.arange(3000) / 37)[:, None] + RNG.normal(0, 0.3, (3000, 1))
    assert Clock.fit(Series.from_array(wave), 24).periods == [37]
    for _ in range(5):
        assert Clock.fit(Series.from_array(RNG.normal(size=(3000, 4)).cumsum(0)), 24).periods == []
