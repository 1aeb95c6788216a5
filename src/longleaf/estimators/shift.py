"""Whether a batch as a whole is unlike the training photos."""

from scipy.special import betainc

_FEWEST_ANSWERS = 20
_MOST_USUAL_UNKNOWN = 0.15  # the limit leaves 5% of all photos unknown, but more of a hard class or a new day's
_FALSE_ALARMS = 0.001


def is_shifted(unknown: int, answers: int) -> bool:
    """A one-sided binomial test of the share of the answers that are unknown.

    >>> is_shifted(5, 5), is_shifted(10, 20), is_shifted(20, 100), is_shifted(200, 1000)
    (False, True, False, True)
    """
    if answers < _FEWEST_ANSWERS or not unknown:
        return False
    return bool(betainc(unknown, answers - unknown + 1, _MOST_USUAL_UNKNOWN) < _FALSE_ALARMS)
