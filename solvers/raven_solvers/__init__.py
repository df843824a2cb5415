"""Define the solvers and the one loop that trains them. Settings and presets import without torch.

What is exported here is all that a plug-in may import, and every later release keeps it.
"""

from raven_solvers.settings import ModelSettings

__all__ = ["ModelSettings"]
