"""`python -m benchmarks [GROUP ...]` prints a Markdown table, and fails if a target is missed."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks import (
    agents,
    assembly,
    buildings,
    cores,
    emulation,
    event_files,
    events,
    learning,
    perception,
    simulator,
)
from benchmarks.timing import report, rows_of
from taugym.core.errors import unknown
from taugym.core.progress import progress_bar

GROUPS = {
    "steps": simulator.steps,
    "second-core": cores.second_core,
    "busy": cores.busy,
    "bullet": simulator.bullet,
    "lidar": simulator.lidar,
    "own-task": simulator.own_task,
    "frames": simulator.frames,
    "vizdoom": simulator.image_steps,
    "policies": simulator.policies,
    "vineyard": simulator.vineyard,
    "warehouse": buildings.warehouse,
    "house": buildings.house,
    "frame-perception": perception.frames,
    "depth-from-motion": perception.depth_from_motion,
    "depth-from-events": perception.depth_from_events,
    "event-camera": events.camera,
    "interpolation": emulation.interpolation,
    "calibration": emulation.calibration,
    "representations": events.representations,
    "event-files": event_files.reading,
    "event-memory": events.memory,
    "event-loops": perception.event_loops,
    "handover": perception.handover,
    "ppo": agents.ppo,
    "loaders": learning.loaders,
    "spiking": learning.spiking,
    "assembly": assembly.vectors,
    "start-up": simulator.start_up,
}


def main(names):
    for name in set(names) - GROUPS.keys():
        sys.exit(str(unknown("benchmark", name, GROUPS)))
    rows = []
    with progress_bar("Measuring", len(names)) as advance:
        for name in names:
            advance(0, name)
            # A process each, since software OpenGL and PyTorch bring LLVMs that clash.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                rows += process.submit(rows_of, GROUPS[name]).result()
            advance()
    report(rows)


main(sys.argv[1:] or list(GROUPS))
