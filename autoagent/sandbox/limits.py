"""What code may use up. `docs/limits.md` lists these."""

DEFAULT_SECONDS = 120
MAX_SECONDS = 3_600
CHECK_SECONDS = 600
INSTALL_SECONDS = 600

MEMORY_BYTES = 4 * 2**30
"""For each process, and for all processes of one command together."""
PROCESSES = 256
BACKGROUND_PROCESSES = 16
PROTECTED_MOUNTS = 300
"""Past this many protected paths, the rest are guarded only by being put back."""

KEPT_OUTPUT_BYTES = 1_000_000
"""Half from the start, half from the end."""
OUTPUT_BYTES = 10_000_000
"""Code that prints more is stopped."""

MESSAGE_BYTES = 32_000_000
"""One message between the kernel and the agent, either way."""
CALLS_PER_CELL = 10_000
TASKS_PER_MAP = 200
NESTED_CELLS = 16
