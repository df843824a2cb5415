"""Implement MXGNet, with the cells of a feature map for its nodes.

It is from Wang, Jamnik and Liò, "Abstract Diagrammatic Reasoning with Multiplex Graph Networks".
"""
