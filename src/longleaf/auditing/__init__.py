"""What is wrong with a collection."""

from longleaf.auditing.findings import FINDINGS, Finding, drop_spare_copies, file_findings, label_findings
from longleaf.auditing.labels import rank_labels

__all__ = ["FINDINGS", "Finding", "drop_spare_copies", "file_findings", "label_findings", "rank_labels"]
