"""The parts of the benchmark."""

from context_proposals.evaluation.speed import devices, in_process, processes

SECTIONS = {
    "stages": in_process.stages,
    "sizes": in_process.sizes,
    "boxes": in_process.boxes,
    "detectors": in_process.detectors,
    "start": processes.start,
    "command": processes.command,
    "topics": processes.topics,
    "devices": devices.devices,
    "endurance": processes.endurance,
}
