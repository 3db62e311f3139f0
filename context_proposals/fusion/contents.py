"""What the network's labels say is in a box: the finding on which a rejection rests."""

from __future__ import annotations

import numpy as np

from context_proposals.core.classes import LABELS
from context_proposals.fusion.groups import OWN_LABELS, PERSON
from context_proposals.proposals.box_features import BORDER, CELLS, HISTOGRAMS, SEMANTIC

# For each label that is no person: the finding's name, and a weight that makes up for thin things.
FINDINGS = {
    "sky": ("sky", 1),
    "road": ("road", 1),
    "road_marking": ("road", 2),
    "building": ("wall", 1),
    "pavement": ("pavement", 1),
    "fence": ("fence", 1.5),
    "pole": ("pole", 4),
    "vegetation": ("foliage", 1),
    "car": ("part of a vehicle", 1),
    "sign": ("sign", 3),
}
_NAMES = np.array([FINDINGS.get(label, ("", 0))[0] for label in LABELS], object)
_WEIGHTS = np.array([FINDINGS.get(label, ("", 0))[1] for label in LABELS])
_COVER = np.isin(LABELS, ("fence", "pole", "vegetation"))
# What each group is found on.
_GROUND = np.array(
    [np.isin(LABELS, ("road", "road_marking", *more)) for more in ((), ("pavement",))]
)
_TOP, _BOTTOM = (np.flatnonzero(BORDER[:, 0] == row) for row in (0, CELLS - 1))
# A bonnet is this many times as wide as tall, and reaches this near to the image's bottom.
BONNET_SHAPE, BONNET_REACH = 2.5, 0.9


class Contents:
    """The label shares in and around N boxes of the groups given, from their box features."""

    def __init__(self, features: np.ndarray, groups: np.ndarray) -> None:
        shares = features[:, SEMANTIC:].reshape(len(features), 2, HISTOGRAMS, len(LABELS))
        self._cells, self._around, self._groups = shares[:, 0], shares[:, 1], groups
        self.inner = self._cells[:, -1]
        self._own = (self._cells * OWN_LABELS[groups][:, None]).sum(axis=2)

    @property
    def own(self) -> np.ndarray:
        """(N,) the share of the box's own group in its inner quarter."""
        return self._own[:, -1]

    @property
    def part(self) -> np.ndarray:
        """(N,) its greatest share in any cell: a head or a bumper may be all that shows."""
        return self._own.max(axis=1)

    @property
    def top(self) -> np.ndarray:
        """(N,) its share along the box's top, which other things hide least often."""
        return self._own[:, _TOP].mean(axis=1)

    @property
    def beside(self) -> np.ndarray:
        """(N,) its greatest share in any cell of the enlarged box."""
        return (self._around * OWN_LABELS[self._groups][:, None]).sum(axis=2).max(axis=1)

    @property
    def road_users(self) -> np.ndarray:
        """(N, 2) the shares of vehicles and of people in the inner quarter."""
        return self.inner @ OWN_LABELS.T.astype(np.float32)

    @property
    def cover(self) -> np.ndarray:
        """(N,) the share of what a road user may be behind and yet be detected."""
        return self.inner[:, _COVER].sum(axis=1)

    @property
    def behind(self) -> np.ndarray:
        """(N,) the other group's share along the box's bottom."""
        return (self._cells[:, _BOTTOM].mean(axis=1) * OWN_LABELS[1 - self._groups]).sum(axis=1)

    @property
    def ground(self) -> np.ndarray:
        """(N,) the share beneath the box of ground on which its group is found."""
        return (self._around[:, _BOTTOM].mean(axis=1) * _GROUND[self._groups]).sum(axis=1)

    @property
    def over_sky(self) -> np.ndarray:
        """(N,) whether sky lies beneath the box."""
        return self._around[:, _BOTTOM, LABELS.index("sky")].mean(axis=1) > 0.5

    def findings(self, xyxy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(N,) the name of what each box holds, if not a road user."""
        shares = (3 * self.inner + self._cells.mean(axis=1)) * ~OWN_LABELS[self._groups]
        names = _NAMES[((shares + 1e-6 * ~OWN_LABELS[self._groups]) * _WEIGHTS).argmax(axis=1)]
        names[is_bonnet_shaped(xyxy, size) & (self._groups != PERSON)] = "own bonnet or the road"
        return names


def is_bonnet_shaped(xyxy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N,) low, across most of the image and at its bottom."""
    widths, heights = (xyxy[:, 2:] - xyxy[:, :2]).T
    wide = (widths > BONNET_SHAPE * heights) & (widths > 0.4 * size[1])
    return wide & (xyxy[:, 3] > BONNET_REACH * size[0])
