"""Times in every spelling."""

import numpy as np
import pandas as pd
import pytest

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.options import Options
from tests.io.reading import column, read, source_of

TIMES = pd.date_range("2023-12-20 00:30", periods=60, freq="13h")
ZONED = pd.date_range("2023-10-28", periods=60, freq="h", tz="Europe/Paris")


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y%m%dT%H%M%S", "%Y%m%dT%H%M", "%Y%m%d:%H%M", "%Y%m%d %H%M%S", "%Y%m%d  %H:%M:%S"),
        *("%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d_%H%M", "%Y-%m-%dt%H:%M:%S,000"),
        *("%Y-%jT%H:%M", "%Y%jT%H%M", "%G-W%V-%uT%H:%M", "%GW%V%uT%H%M"),
        *("%Y-%m-%d %H-%M-%S", "%Y-%m-%d - %H:%M", "%Y.%m.%d %H:%M", "%Y年%m月%d日 %H:%M"),
        *("%a %b %e %H:%M:%S %Y", "%a, %d %b %Y %H:%M:%S", "%d/%b/%Y:%H:%M:%S", "%d%b%Y:%H:%M:%S"),
        *("%d, %b, %y %H:%M", "%B %d, %Y at %I:%M\u202f%p", "%H:%M %d/%m/%Y", "%d %B %Y %Hh%M"),
        *("'[%H:%M:%S.000 %d/%m/%Y]'", "%m/%d/%Y %I:%M:%S %p", "%Y-%b-%d %H:%M"),
        *("%d.%m.%Y %H:%M - %d.%m.%Y 23:59", "%Y-%m-%dT%H:%M/PT1H", "%Y-%m-%d %H:%M-%H:59"),
        *("%Y-%m-%dT%H:%M/%Y-%m-%dT23:59", "%Y-%m-%d %H:%M to 23:59", "%Y-%m-%d %H:%M LST"),
    ],
)
def test_local_times(spelling):
    assert column(TIMES.strftime(spelling)) == TIMES.tolist()


@pytest.mark.parametrize(
    ("step", "spelling"),
    [
        *(("h", "%Y-%m-%dT%H"), ("h", "%Y%m%d%H"), ("h", "%m/%d/%Y %I %p"), ("D", "%Y-%j")),
        *(("MS", x) for x in ("%Y-%m", "%YM%m", "%m/%Y", "%b-%y", "%Y %b", "%B %Y", "%b '%y")),
        *(("W-MON", "%G-W%V"), ("D", "%b %d %Y"), ("D", "%d-%b-%y"), ("D", "%Y-%m-%dZ")),
    ],
)
def test_coarser_times(step, spelling):
    times = pd.date_range("1998-12-25", periods=300, freq=step)
    assert column(times.strftime(spelling)) == times.tolist()


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["2020Q1", "2020-Q2", "Q3 2020"], ["2020-01", "2020-04", "2020-07"]),
        (["2020-S1", "2020H2"], ["2020-01", "2020-07"]),
        (["2010-11", "2011-12"], ["2010", "2011"]),
        (["2024-01-31 24:00", "2016-12-31T23:59:60"], ["2024-02-01", "2017"]),
    ],
)
def test_periods_begin_on_their_first_day(cells, days):
    assert column(cells) == list(map(pd.Timestamp, days))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M %Z", "%Y-%m-%d %H:%M (%Z)", "%Y%m%dT%H%M%z"),
        *("%Y-%m-%d %H:%M Europe/Paris", "%Y-%m-%dT%H:%M%z[Europe/Paris]", "%F %T %z %Z"),
        *("%a %b %d %H:%M:%S %z %Y", "%a %b %d %Y %H:%M:%S GMT%z (Central European Time)"),
    ],
)
def test_zoned_times_keep_their_instants_and_clock_changes(spelling):
    found = pd.DatetimeIndex(column(ZONED.strftime(spelling)))
    assert found.tolist() == ZONED.tolist()
    assert found.tz_localize(None).tolist() == ZONED.tz_localize(None).tolist()


@pytest.mark.parametrize(
    ("ending", "hours"),
    [("Z", 0), ("z", 0), (" UTC", 0), (" GMT+1", 1), ("\u221203:30", -3.5), (" EST", -5)],
)
def test_one_offset(ending, hours):
    found = pd.DatetimeIndex(column(TIMES.strftime("%Y-%m-%dT%H:%M:%S") + ending))
    assert found.tz_localize(None).tolist() == TIMES.tolist()
    assert found[0].utcoffset() == pd.Timedelta(hours=hours)


@pytest.mark.parametrize(
    "spelling", ["2024-01-31T17:30:00.{}", "2024-01-31T17:30:00.{}Z", "31.01.2024 17:30:00,{}"]
)
def test_nanoseconds_are_exact(spelling):
    found = column([spelling.format(digits) for digits in ("000000001", "123456789", "5")])
    assert [time.value % 10**9 for time in found] == [1, 123456789, 500000000]


@pytest.mark.parametrize(
    ("first", "last"), [(1950, 1999), (1949, 1960), (1926, 2024), (1880, 2023), (2020, 2050)]
)
@pytest.mark.parametrize("direction", [1, -1])
def test_two_digit_years_run_on_unbroken(first, last, direction):
    times = pd.date_range(str(first), str(last), freq="MS")[::direction]
    assert column(times.strftime("%b-%y")) == times.tolist()


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["00:49", "46:37", "120:00"], [2940, 167820, 432000]),
        (["-0:00:01.5", "0:00:02.25"], [-1.5, 2.25]),
        (["'0:00.008'", "'1:02.000'"], [0.008, 62]),
        (["12:30 AM", "1:05 pm"], [1800, 47100]),
        (["00:00 - 00:15", "23:45-24:00"], [0, 85500]),
        (["0030", "2330"], [1800, 84600]),
        (["0 days 00:00:01", "1 day, 2:00:00"], [1, 93600]),
        (["PT1H30M", "P1DT0.5S"], [5400, 86400.5]),
    ],
)
def test_elapsed_times(cells, seconds):
    assert [x.total_seconds() for x in column(cells, name="Time")] == seconds


def test_an_unknown_spelling_is_refused_and_a_format_settles_it(tmp_path):
    text = "at;x\n" + "".join(TIMES.strftime("%Hh%M, day %j of %Y;1.5\n"))
    for options in ({"time": "at"}, {"time": "AT", "columns": "x"}):
        with pytest.raises(InputError, match=r"'00h30, day 354 of 2023'.*--time 'at=%"):
            read(tmp_path, text, **options)
    with pytest.raises(InputError, match="day 354 of 2023"):
        read(tmp_path, text.replace("at;", "Date;"))
    time = "at=%Hh%M, day %j of %Y"
    assert read(tmp_path, text, time=time)["at"].tolist() == TIMES.tolist()
    assert column(TIMES.astype("str"), "at", time=time) == TIMES.tolist()  # as output spells them
    with pytest.raises(InputError, match="a time written as %Y"):
        read(tmp_path, text, time="at=%Y")
    with pytest.raises(InputError, match="Cannot use the time format"):
        read(tmp_path, text, time="at=%Q")


def test_the_one_unreadable_time_is_shown():
    with pytest.raises(InputError, match="'soon' in data row 3"):
        column(["00:10", "00:20", "soon", "00:40"], name="Time")


def test_formats_for_a_date_and_a_time_of_day():
    options = Options.of({"time": "d=%y%m%d,t=%H%M"})
    assert options.time == ("d", "t")
    assert Options.of(vars(options)) == options
    frame = pd.DataFrame({"d": TIMES.strftime("%y%m%d").astype(int), "t": TIMES.strftime("%H%M")})
    found = source_of(frame, **vars(options)).frame
    assert (found["d"] + found["t"]).tolist() == TIMES.tolist()


def test_unix_times_and_codes_are_no_compact_times():
    seconds = (2_001_010_100 + np.arange(100)).tolist()
    assert column(seconds, name="time") == seconds
    orders = [f"CA-2016-{x}" for x in range(100, 200)]
    assert column(orders, name="order") == orders
