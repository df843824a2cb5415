"""Implement SAViR-T.

It is from Sahu, Basioti and Pavlovic, "SAViR-T: Spatially Attentive Visual Reasoning with
Transformers".
"""
