"""Implement ALANS.

It is from Zhang et al., "Learning Algebraic Representation for Systematic Generalization in
Abstract Reasoning".

A `case` is one component of one problem: the unit that has its own rules.
"""
