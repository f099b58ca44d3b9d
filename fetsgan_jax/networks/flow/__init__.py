"""The default's filter: a state machine that gives the distribution of each next row.

`state` is its memory, `inputs` what is known ahead, `predictor` its network, `mixture` one value's
distribution, and `filter` joins them. Examples lie along the last axis throughout, where a CPU
vectorises best.
"""
