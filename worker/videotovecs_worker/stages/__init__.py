"""One module for each stage. `services.indexing.stages` has their versions and prerequisites."""

from collections.abc import Callable

from videotovecs.services.indexing.stages import VISUAL_STAGE
from videotovecs_worker.stages.stage_run import StageRun
from videotovecs_worker.stages.visual import run_visual_stage

STAGE_FUNCTIONS: dict[str, Callable[[StageRun], None]] = {VISUAL_STAGE.name: run_visual_stage}
"""By stage name. A function computes its stage's result and commits it, or raises."""
