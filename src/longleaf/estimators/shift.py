"""Whether a batch as a whole is unlike the training photos."""

import numpy as np
from scipy.special import betainc

from longleaf.estimators.calibration import Calibration

_FEWEST_ANSWERS = 20
_MOST_USUAL_UNKNOWN = 0.2  # the limit leaves 5% of all photos unknown, but a batch may be of one hard class
_LEAST_USUAL_FAMILIAR = 0.3  # of the clear right answers: half of the fewest that a calibration lets through
_FALSE_ALARMS = 0.001


def is_shifted(strangeness: np.ndarray, calibration: Calibration) -> bool:
    """From the strangeness of each answer: whether far too many are unknown, or too strange to be `ok`.

    A model of varied photos calls few unknown even in another kind of country, but it then doubts nearly all.
    """
    if len(strangeness) < _FEWEST_ANSWERS or calibration.unknown_above is None:
        return False
    clearly_right = np.average(calibration.truth_scores > np.log(0.5), weights=calibration.truth_weights)
    most_doubted = 1 - _LEAST_USUAL_FAMILIAR * float(clearly_right)
    return _exceeds(strangeness > 1, _MOST_USUAL_UNKNOWN) or _exceeds(strangeness > calibration.ok_up_to, most_doubted)


def _exceeds(mask: np.ndarray, share: float) -> bool:
    """A one-sided binomial test."""
    count = int(mask.sum())
    return count > 0 and bool(betainc(count, len(mask) - count + 1, share) < _FALSE_ALARMS)
