"""Implement a stand-in for Triple-CFN. It is our own guess, and not the authors' model.

Song and Yuan, "Triple-CFN: Restructuring Concept Spaces for Enhancing Abstract Reasoning process",
let separately extracted concepts and features respond to each other, under a decorrelation loss.
We could confirm none of its layers, so the encoder and the line network are RS-Tran's.
"""
