"""Object proposals (Zhang et al.): candidates, ranked and refined from their box features."""

from context_proposals.proposals.proposer import Proposed, Proposer

__all__ = ["Proposed", "Proposer"]
