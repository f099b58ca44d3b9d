"""The numbers that decide how a table is understood, each with its reason.

All are counts, shares or ratios, so that none depends on a column's unit. The size of a crowd,
which is a promise and not a guess, is `privacy.CROWD`. Plain majorities and the slack for
floating point stay where they are used.
"""

# Labels and identifiers

# A column with more labels than this is text, and its labels would fill the stored model.
MAX_LABELS = 5000
# Where most rows have a value of their own, or a withheld one, there is no category to learn.
MIN_LABELLED_SHARE = 0.5
# A label with more words than this is a sentence, and may say anything about anyone.
MAX_LABEL_WORDS = 6
# This share of a column's distinct values must have an identifier's form. The rest may be
# placeholders such as "unknown".
IDENTIFIER_SHARE = 0.8
# Our list of given names is short, so this share of hits among capitalised word pairs is enough.
GIVEN_NAME_SHARE = 0.25
# So many capitalised pairs of words, with no word in common, are taken as names from any language.
MANY_NAMES = 12
# Record numbers are nearly unique, but a couple may share a phone, even among five people.
NEARLY_UNIQUE = 0.8
# Whole numbers below this are far more often counts, days or amounts than record numbers.
MIN_RECORD_NUMBER = 100_000

# Numbers

# No instrument has more digits after the point, or after the leading zeros of a small number.
MAX_DECIMALS = 9
# A value recurs, and is no chance tie, from this many rows on.
MIN_RECURRENCES = 3
# A recurring value is far from the rest beyond this many median deviations of the distinct values.
# An even spread ends at 2, and a bell curve has under 1% beyond 4.
FAR_DEVIATIONS = 4
# A far value stands alone if it has this many times more rows than its whole neighbourhood.
ISOLATION = 5
# Tables use a few codes at most. More far values than this are a scale of their own.
MAX_SPECIAL_VALUES = 4
# An angle's seam is moved only if that shortens its steps to this share, which chance does not do.
SEAM_GAIN = 0.8

# Evidence for rules

# Candidates are tried on this many rows before they are tried on all, to keep large tables quick.
PROBE_ROWS = 5000
# A rule needs this many rows, steps or entities behind it.
MIN_EVIDENCE = 10
# A relation that more of the rows break is a tendency, which the model learns, and not a rule.
MAX_EXCEPTION_SHARE = 0.02
# A rule that a user gives is probably mistyped if more of the rows break it.
MAX_BROKEN_SHARE = 0.1
# An order by definition, such as low <= high, survives this share of slight breaks.
STRAY_SHARE = 0.002
# An order says something only if shuffled rows would break it this often. Otherwise the columns
# merely have different scales. Names such as low and high need less.
BINDING_SHARE, NAMED_BINDING_SHARE = 0.1, 0.01
# An order is met, not just kept at a distance, if its closest margins are this share of the usual.
NEARLY_MET = 0.15
# A column rests on one value, as counts do on zero, if more than this share of its rows have it.
RESTING_SHARE = 0.2
# A column presses on a top if it keeps coming this near to it from this far below, as shares of it.
NEAR_TOP, FAR_FROM_TOP = 0.02, 0.2
# A number is an end time if its distance from the time varies by under this share of the time.
FOLLOWS_TIME = 0.5
# A column may be another's change if it has the sign of that change in this share of the rows.
SIGN_AGREEMENT = 0.9
# Two ordered columns are the ends of one quantity if they lie within this share of its spread.
CLOSE_TRACKING = 0.25
# A sum is looked for where other columns leave at most this share of a column's spread unexplained.
NEARLY_DETERMINED = 0.05
# With more terms whose weights are not whole, a sum is a regression that happens to fit.
MAX_UNEVEN_TERMS = 6
# A lookup may have a key for each minute of the day, but not one for each row.
MAX_LOOKUP_KEYS = 1500
# Only columns with this few values are tried as the result of a lookup, to keep the search quick.
MAX_LOOKUP_VALUES = 200
# People cut a number into a few bands. More would fit any two columns that rise together.
MAX_BANDS = 12
# A column must enter each band, or change from day to day, this often before that is a rule.
MIN_EPISODES = 5
# A state has at most this many values, which the model learns as one variable.
MAX_STATES = 16
# A value ends a record only if chance would put it last so often at most once in this many tables.
FINAL_STATE_ODDS = 1e6
# An extract has an end if rows come at least this densely just before it, beside the time before.
# Where entities merely run out one by one, the rows thin out.
END_DENSITY = 0.6
# Holidays are at most this share of the days, and the calendar must explain this share of them.
MAX_HOLIDAY_SHARE, MIN_EXPLAINED_HOLIDAYS = 0.1, 0.6
# A flag that follows a clock with daylight saving is off by an hour at both ends of a day.
MAX_STRAY_HOLIDAY_ROWS = 0.15
# A label sets a number's scale, as a sensor's name does, if it explains this share of the variance.
SCALE_SEPARATION = 0.8
# Ranges that lie closer than this share of their width are bands of one number, not sensors.
TOUCHING_BANDS = 0.25
# Sensors that share a column take turns: their label changes in this share of irregular rows, or in
# nearly every row on a fixed beat. A state such as on and off lasts longer.
INTERLEAVED_EVENTS, INTERLEAVED_BEATS = 0.2, 0.9

# Time

# Rows are on a fixed beat if this share of their steps are one beat. The rest are outages.
REGULAR_SHARE = 0.9
# A gap of up to this many beats, such as a holiday, need not break a training window.
BRIDGED_TICKS = 5
# An irregular gap is an outage beyond this many times the 90th percentile of the gaps.
OUTAGE_GAPS = 10
# A part of the week is closed if it has under this share of the usual rows. The second share is
# also tried, for the hour by which an opening time has shifted in some weeks.
CLOSED_SHARES = (0.1, 0.5)
# With fewer days than this, a part of the week that has no rows may be an outage.
DAYS_FOR_A_WEEK = 28
# Numbers count the time or the rows if they move on in this share of the steps, and never go back.
MIN_RISING_SHARE = 0.7
# Of several dates, the time is the first with this share of the distinct values of the richest.
MIN_DISTINCT_TIMES = 0.75
# If more of the rows have no time, the wrong column was probably taken for it.
MAX_UNTIMED_SHARE = 0.1
# On a fixed beat, rows that repeat a time and its measurements are merged up to this share.
MAX_RESTATED_SHARE = 0.3
# The same for repeats with other measurements, as when clocks go back. More than this are events.
MAX_CONFLICTING_SHARE = 0.01
# A column tells series apart if it leaves at most this share of the repeated times.
MAX_UNEXPLAINED_REPEATS = 0.05

# Panels

# A member's rows come at its own times, which are then learned, if it has a row at under this share
# of the times in its span. On a fixed beat, holes are outages until they are the majority.
OWN_TIMES_IRREGULAR, OWN_TIMES_REGULAR = 0.98, 0.5
# Members times rows times measures. The wide table of a larger panel would not fit a laptop.
MAX_PANEL_CELLS = 10**8
