"""One network pass: the 12 labels of Zhang et al., a feature map and a dense box head."""

from context_proposals.semantics.labelling import colourise, labels
from context_proposals.semantics.network import Semantics
from context_proposals.semantics.network_output import NetworkOutput

__all__ = ["NetworkOutput", "Semantics", "colourise", "labels"]
