"""Context confidence maps (Perko and Leonardis): where each class fits its surroundings."""

from context_proposals.context.confidence import Context, context_at, full_size

__all__ = ["Context", "context_at", "full_size"]
