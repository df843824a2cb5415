"""RS-Tran, of Wei, Chen and Yuan, "Multi-viewpoint and multi-evaluation with felicitous inductive
bias boost machine abstract reasoning ability"."""
