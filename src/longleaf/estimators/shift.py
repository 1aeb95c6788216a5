"""Whether a batch as a whole is unlike the training photos."""

from scipy.special import betainc

_FEWEST_ANSWERS = 20
_MOST_USUAL_UNKNOWN = 0.2  # the limit leaves 5% of all photos unknown, but a batch may be of one hard class
_FALSE_ALARMS = 0.001


def is_shifted(unknown: int, answers: int) -> bool:
    """A one-sided binomial test of the share of the answers that are unknown.

    >>> is_shifted(5, 5), is_shifted(12, 20), is_shifted(25, 100), is_shifted(250, 1000)
    (False, True, False, True)
    """
    if answers < _FEWEST_ANSWERS or not unknown:
        return False
    return bool(betainc(unknown, answers - unknown + 1, _MOST_USUAL_UNKNOWN) < _FALSE_ALARMS)
