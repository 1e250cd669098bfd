"""Each paper's experiments, rerun through the public interface.

A study is a module here whose ``run(lab)`` returns a `Study`. The `Lab` gives it its size and its
replicates; every figure that it reports is a `Finding`, and every plot a `Panel`.
"""

from surestat.studies._finding import Finding
from surestat.studies._lab import Lab
from surestat.studies._panel import Panel, Series
from surestat.studies._reproduce import StudyName, reproduce
from surestat.studies._study import Experiment, Study

__all__ = ["Experiment", "Finding", "Lab", "Panel", "Series", "Study", "StudyName", "reproduce"]
