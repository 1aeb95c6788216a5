"""From the answers to a whole pile to a survey: when and where, the user's own columns, counts and sorted photos."""

from longleaf.inference.survey.extras import Extras
from longleaf.inference.survey.findings import Findings
from longleaf.inference.survey.survey import Survey
from longleaf.inference.survey.tally import Tally

__all__ = ["Extras", "Findings", "Survey", "Tally"]
