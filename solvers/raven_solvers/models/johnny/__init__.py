"""Implement Johnny (Song and Yuan).

docs/johnny.md lists where we interpret or depart from the paper.
"""
