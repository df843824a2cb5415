"""Implement MRNet, and RS-CNN, which is built on its encoder and line networks.

MRNet is from Benny, Pekar and Wolf, "Scale-Localized Abstract Reasoning". RS-CNN is from Wei, Chen
and Yuan, "Multi-viewpoint and multi-evaluation with felicitous inductive bias boost machine
abstract reasoning ability".
"""
