"""Filtering and rescoring any detector's boxes."""

from context_proposals.fusion.judgement import Fusion
from context_proposals.fusion.screening import MAX_DETECTIONS
from context_proposals.fusion.verdict import Verdict

__all__ = ["MAX_DETECTIONS", "Fusion", "Verdict"]
