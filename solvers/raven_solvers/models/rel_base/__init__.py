"""Implement Rel-Base.

It is from Spratley, Ehinger and Miller, "A Closer Look at Generalisation in RAVEN".
"""
