import numpy as np
import pandas as pd
import pytest

from fetsgan_jax.data.clock import Clock
from fetsgan_jax.fitting.generator import GeneratorTask
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.schema.time_grid import DAY, to_seconds
from tests.support import bare_series

MINUTES = pd.date_range("2024-01-01", "2024-06-01", freq="30min")
TRADING = MINUTES[(MINUTES.day_of_week < 5) & (MINUTES.hour >= 9) & (MINUTES.hour < 16)]


def series_at(times):
    return GeneratorTask(
        read_table(pd.DataFrame({"t": times, "x": np.random.default_rng(0).random(len(times))}))
    ).dataset


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2024-01-01", periods=120),
        pd.bdate_range("2024-01-01", periods=120, tz="America/New_York"),
        pd.date_range("2024-03-28", periods=120, freq="h", tz="Europe/Paris"),
        pd.date_range("2001-01-31", periods=120, freq="ME"),
        pd.date_range("1990-01-01", periods=120, freq="QS"),
        pd.date_range("1900-01-01", periods=120, freq="YS"),
        pd.date_range("2024-01-03", periods=120, freq="7D"),
        pd.date_range("2024-01-01", periods=120, freq="20ms"),
        TRADING,
        TRADING.tz_localize("America/New_York"),
    ],
    ids=lambda times: str(times.freq),
)
def test_the_first_half_of_a_rhythm_gives_the_second(times):
    time_grid = series_at(times[: len(times) // 2]).time_grid
    ticks = time_grid.ticks(to_seconds(times[:1])) + np.arange(len(times))
    np.testing.assert_allclose(time_grid.timestamps(ticks), to_seconds(times), rtol=0, atol=1e-4)


def test_a_missing_hour_is_a_gap_and_a_holiday_is_not():
    assert series_at(
        pd.date_range("2024-01-01", periods=100, freq="h").delete(40)
    ).cuts.tolist() == [40]
    assert series_at(pd.bdate_range("2024-01-01", periods=100).delete(40)).cuts.tolist() == []


def test_hourly_data_has_a_day_and_a_week_and_starts_on_the_hour():
    clock, _ = Clock.fit(series_at(pd.date_range("2024-01-01", periods=1000, freq="h")))
    assert clock.periods == [DAY, 7 * DAY]
    origins = clock.timestamps(clock.origin_at(np.linspace(0, 1, 2000)))
    assert set(origins % DAY / 3600) == set(range(24))
    six = clock.timestamps(clock.tick_of("2024-03-05 06:00"))
    assert clock.phases(six, np.ones(2), 0, 1)[0, 0] == 0.25


def test_irregular_times_keep_their_hours_and_their_gaps():
    rng = np.random.default_rng(0)
    times = TRADING[rng.integers(len(TRADING), size=3000)] + rng.integers(1800, size=3000).astype(
        "m8[s]"
    )
    series = series_at(times)
    clock, paces = Clock.fit(series)
    drawn = clock.timestamps(clock.draw_gaps(paces, 20_000, rng).cumsum(1))[0]
    assert set(drawn % DAY // 3600) == set(range(9, 16))
    assert np.diff(drawn).min() > 0
    real, ours = (np.quantile(np.diff(x), [0.25, 0.5, 0.9]) for x in (series.timestamps, drawn))
    np.testing.assert_allclose(ours, real, rtol=0.1)


def test_a_cycle_is_found_without_timestamps_and_none_in_a_random_walk():
    rng = np.random.default_rng(0)
    wave = np.sin(2 * np.pi * np.arange(3000) / 37)[:, None] + rng.normal(0, 0.3, (3000, 1))
    assert Clock.fit(bare_series(wave))[0].periods == [37]
    for _ in range(5):
        assert Clock.fit(bare_series(rng.normal(size=(3000, 4)).cumsum(0)))[0].periods == []
