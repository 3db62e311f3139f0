"""Filtering and rescoring any detector's boxes."""

from context_proposals.fusion.judgement import MAX_DETECTIONS, Fusion, Verdict

__all__ = ["MAX_DETECTIONS", "Fusion", "Verdict"]
