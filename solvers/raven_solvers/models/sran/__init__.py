"""Implement SRAN, which the ALANS poster calls HriNet.

It is from Hu, Ma, Liu, Wei and Bai, "Stratified Rule-Aware Network for Abstract Visual Reasoning".
"""
