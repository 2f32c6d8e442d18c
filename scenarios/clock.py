"""The rates of the engine, of logs and of plans."""

STEP_S = 0.1  # the engine's clock
FRAME_S = 0.5  # the spacing of logged frames and of a plan's poses
STEPS_PER_FRAME = 5
HISTORY_FRAMES = 4  # the present included

PLAN_STEPS = 40
PLAN_POSES = PLAN_STEPS // STEPS_PER_FRAME
PLAN_S = PLAN_STEPS * STEP_S
