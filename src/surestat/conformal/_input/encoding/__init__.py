"""From a `Table` to a design matrix, in a way that keeps conformal sets exact.

Scales, fills for gaps and the levels of categories are estimated from data. If they came from the
training rows alone, those would be treated differently from the new row. There are two exact ways:

- **A pilot sample.** A random share of the training rows supplies the estimates. It stays in the
  fit, but is not scored. Given the pilot, the estimates are constants.
- **All n + 1 rows**, for a small table, which has no rows to spare. The estimates are rounded to a
  coarse lattice, so that most new rows share one encoding, and so one fit.

No column is left to one row alone. That row could be fitted whatever its target, so its set would
be huge. `numbers` and `levels` hold the rules for the two kinds of column, `encoder` groups new
rows by the outcome, and `design` applies it.
"""
