"""Text formats made for time series: UCR `.ts`, Monash `.tsf` and EnergyPlus weather."""

import datetime
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fetsgan_jax.errors import InputError
from fetsgan_jax.io.arrays import ID, frame_of_entities
from fetsgan_jax.io.cells import matches, refuse_any
from fetsgan_jax.io.delimited import read_grid
from fetsgan_jax.io.options import Options, is_named

# A .tsf frequency's step, as a count of one of NumPy's units.
FREQUENCIES = {
    **{"yearly": (12, "M"), "quarterly": (3, "M"), "monthly": (1, "M"), "weekly": (7, "D")},
    **{"daily": (1, "D"), "hourly": (1, "h"), "half_hourly": (30, "m"), "minutely": (1, "m")},
}
UNITS = {"seconds": "s", "minutes": "m", "hours": "h", "days": "D"}  # as in 10_minutes
EPW_HEADER_LINES = 8
EPW_FIELDS = """
    source_flags dry_bulb_temperature dew_point_temperature relative_humidity station_pressure
    extraterrestrial_horizontal_radiation extraterrestrial_direct_normal_radiation
    horizontal_infrared_radiation global_horizontal_radiation direct_normal_radiation
    diffuse_horizontal_radiation global_horizontal_illuminance direct_normal_illuminance
    diffuse_horizontal_illuminance zenith_luminance wind_direction wind_speed total_sky_cover
    opaque_sky_cover visibility ceiling_height present_weather_observation present_weather_codes
    precipitable_water aerosol_optical_depth snow_depth days_since_last_snowfall albedo
    liquid_precipitation_depth liquid_precipitation_hours
"""


def _headers(text: str) -> list[list[str]]:
    return [line.split() for line in re.findall(r"(?m)^\s*@(\w.*)", text)]


def _data_lines(text: str) -> Iterator[tuple[int, str]]:
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and line[0] not in "@#%"]
    if not lines:
        raise InputError("The file holds no series. Check the path.")
    return iter(lines)


def _values(cells: list[str]) -> np.ndarray:
    return np.array([cell.replace("?", "nan") for cell in cells], np.float64)


def read_ts(text: str) -> pd.DataFrame:
    """Each line is an entity; its class or target, where it has one, is the column `label`."""
    true = {x[0].lower() for x in _headers(text) if x[1:2] and x[1].lower() == "true"}
    labelled = bool(true & {"classlabel", "targetlabel"})
    entities: list[np.ndarray] = []
    labels, times = [], []
    for number, line in _data_lines(text):
        if labelled:
            line, _, label = line.rpartition(":")
            labels.append(label.strip())
        try:
            if "timestamps" in true:
                stamps, values = _stamped_channels(line)
                times += stamps
            else:
                values = np.array([_values(field.split(",")) for field in line.split(":")]).T
            if entities and values.shape[1] != entities[0].shape[1]:
                raise ValueError("it has another number of channels")
        except ValueError as error:
            raise InputError(
                f"Cannot read line {number:,}. Every series needs the same channels, as equally "
                "long lists of numbers, or as (time,number) pairs under @timeStamps true."
            ) from error
        entities.append(values)
    frame = frame_of_entities(entities)
    if labelled:
        classes = pd.Series(np.array(labels)[frame[ID]])
        kind = "category" if "classlabel" in true else "str"
        frame.insert(frame.shape[1] - 1, "label", classes.astype(kind))
    if times:
        frame.insert(0, "time", pd.Series(times, dtype="str"))
    return frame


def _stamped_channels(line: str) -> tuple[list[str], np.ndarray]:
    """The times, and [steps, channels] with NaN where a channel has no value at one."""
    channels = [
        re.findall(r"\(([^()]*),([^(),]*)(?:\)|$)", field) for field in re.split(r"\)\s*:", line)
    ]
    times = list(dict.fromkeys(time for pairs in channels for time, _ in pairs))
    by_time = [dict(pairs) for pairs in channels]
    if sum(map(len, by_time)) != max(line.count("("), 1):
        raise ValueError("a pair is broken, or a time is repeated")
    return times, np.array([_values([x.get(time, "?") for time in times]) for x in by_time]).T


def read_tsf(text: str, options: Options) -> pd.DataFrame:
    """Each line is an entity, with its attributes and then its values, the column `value`."""
    headers = _headers(text)
    kinds = {x[1]: x[2] for x in headers if x[0].lower() == "attribute" and len(x) > 2}
    frequency = next((x[-1].lower() for x in headers if x[0].lower() == "frequency"), "")
    if some := re.fullmatch(rf"(\d+)_({'|'.join(UNITS)})", frequency):
        step: tuple[int, str] | None = int(some[1]), UNITS[some[2]]
    else:
        step = FREQUENCIES.get(frequency)
    start = next((name for name, kind in kinds.items() if kind == "date"), "")
    if start and frequency and step is None:
        raise InputError(f"@frequency {frequency} is unknown. Use one of {', '.join(FREQUENCIES)}.")
    records, entities, times = [], [], []
    for number, line in _data_lines(text):
        *attributes, cells = line.split(":")
        try:
            records.append(dict(zip(kinds, attributes, strict=True)))
            entities.append(_values(cells.split(",")))
            if start and step:
                times.append(_times_from(records[-1].pop(start), *step, len(entities[-1])))
        except ValueError as error:
            raise InputError(
                f"Cannot read line {number:,}. It needs {len(kinds)} attributes, each ended by a "
                "colon, and then numbers; a date is written like 2024-01-31 17-30-00."
            ) from error
    series = frame_of_entities(entities)
    frame = pd.DataFrame(records, dtype="str").iloc[series[ID]].reset_index(drop=True)
    if times:
        frame["timestamp"] = np.concatenate(times)
    frame["value"] = series["c0"]
    if "series_name" in frame and is_named("series_name", options.key_columns):
        return frame
    return frame.drop(columns="series_name", errors="ignore").assign(**{ID: series[ID]})


def _times_from(start: str, count: int, unit: str, length: int) -> np.ndarray:
    first = np.datetime64(datetime.datetime.strptime(start.strip(), "%Y-%m-%d %H-%M-%S"), "us")
    steps = (count * np.arange(length)).astype(f"m8[{unit}]")
    if unit != "M":
        return first + steps
    months = first.astype("M8[M]") + steps
    into_month = first - months[0]
    month, day = np.timedelta64(1, "M"), np.timedelta64(1, "D")
    last_days = months + month - day + into_month % day
    return np.minimum(months + into_month, last_days)


def read_epw(text: bytes, notes: list[str]) -> pd.DataFrame:
    """The hourly weather, with the start of each row's hour as the column `time`."""
    grid = read_grid(text.split(b"\n", EPW_HEADER_LINES)[-1])
    names = ["year", "month", "day", "hour", "minute", *EPW_FIELDS.split()]
    grid = grid.iloc[:, : len(names)].set_axis(names[: grid.shape[1]], axis=1)
    for name in names[:4]:
        bad = ~matches(grid[name], r"\d{1,4}")
        refuse_any(grid[name], bad, "a whole number", "Check that the header has eight lines.")
    parts = grid[names[:4]].astype("int64")
    if not (12 * parts["year"] + parts["month"]).diff().dropna().isin([0, 1]).all():
        # A typical year takes each month from another real one.
        leap = ((parts["month"] == 2) & (parts["day"] == 29)).any()
        parts["year"] = year = 2000 if leap else 2001
        notes.append(f"Its months come from different years, so all were dated {year}.")
    hours = pd.to_datetime(parts.assign(hour=parts["hour"] - 1))
    within = hours.groupby(hours)  # some files have several rows an hour
    times = hours + pd.to_timedelta(3600 * within.cumcount() // within.transform("size"), "s")
    return pd.concat([times.rename("time"), grid.iloc[:, 5:]], axis=1)
