"""The meaning of the network's inputs and outputs, shared by training and inference."""

# The input's sides are multiples of the coarsest stride.
INPUT_MULTIPLE = 32
# The network sees (value - PIXEL_CENTRE) / PIXEL_SPREAD, in BGR order.
PIXEL_CENTRE = 128
PIXEL_SPREAD = 64
# Input pixels to a cell of the probabilities and of the dense head.
STRIDE = 4

# The dense head's channels begin with a logit for each of these. Trucks, buses and trams are
# "other": never proposed first, but evidence for a detector's "car".
DENSE_CLASSES = ("car", "pedestrian", "cyclist", "other")
# The logit that the camera sees nothing here: it is black, blinded or covered.
BLIND = len(DENSE_CLASSES)
# Four values from here: the box centre's offset from the cell's, in OFFSET_UNIT of the box's
# width and height, then the logarithms of its width and height in SIZE_UNIT input pixels.
BOX = BLIND + 1
OFFSET_UNIT = 0.25
SIZE_UNIT = 48.0
DENSE_CHANNELS = BOX + 4

# The stored network's input and outputs are bytes. Each has a (step, zero): a byte b stands for
# (b - zero) * step. The outputs are at stride 8; channel 4 * c + 2 * row + column of the first
# three is channel c of one of the four cells of `STRIDE` inside.
INPUT = "image"
BYTES = {
    INPUT: (1 / PIXEL_SPREAD, PIXEL_CENTRE),
    "labels": (1 / 8, 128),
    "scores": (1 / 16, 176),
    "boxes": (1 / 40, 128),
    "features": (1 / 32, 0),
}
OUTPUTS = tuple(name for name in BYTES if name != INPUT)
FEATURE_CHANNELS = 64
