"""Implement PredRNet.

It is from Yang et al., "Neural Prediction Errors enable Analogical Visual Reasoning in Human
Standard Intelligence Tests".
"""
