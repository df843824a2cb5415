"""Implement RS-Tran.

It is from Wei, Chen and Yuan, "Multi-viewpoint and multi-evaluation with felicitous inductive bias
boost machine abstract reasoning ability".
"""
