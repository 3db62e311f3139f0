"""The pixel classes, the object classes, and which detector names mean which."""

# Zhang et al., section 2.2. A label's id is its position here.
LABELS = (
    "sky",
    "road",
    "road_marking",
    "building",
    "pavement",
    "fence",
    "pole",
    "vegetation",
    "car",
    "pedestrian",
    "sign",
    "cyclist",
)

OBJECTS = ("car", "pedestrian", "cyclist")

# Detector class names, in lower case, that fusion has a model for. COCO calls a rider a person.
PEOPLE = frozenset({"person", "pedestrian", "person_sitting", "cyclist", "rider"})
VEHICLES = frozenset({"car", "van"})
