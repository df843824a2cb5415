"""Name the files in `checkpoints/` as training does, for commands that should not import torch."""

FINAL, LATEST = "final.pt", "latest.pt"
FIRST_STAGES, CONTEXTS = "first-stages", "contexts"


def first_stage_file(first_stage_id: str | None) -> str:
    return f"{FIRST_STAGES}/{first_stage_id}.pt"
