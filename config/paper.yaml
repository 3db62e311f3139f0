# The papers' own choices, for comparison. It takes about a second a frame.
/**:
  ros__parameters:
    # Zhang et al.: EdgeBoxes candidates. They bring the forests that were trained on them, with the
    # paper's sizes (15 trees of depth 20 to rank, 20 of depth 25 to detect) and overlap rules.
    candidates: edgeboxes
    # Perko and Leonardis: ground, vertical and sky, and their cascade. Use it with HOG detections.
    context_maps: geometric
    filter_rule: cascade
