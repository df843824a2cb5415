"""Implement LEN, the Logic Embedding Network, without its teacher.

It is from Zheng, Zha and Wei, "Abstract Reasoning with Distracting Features".
"""
