"""Generate PGM-style problems.

They are our reconstruction of those in Barrett et al., "Measuring abstract reasoning in neural
networks", whose generator is not public. Scores on them cannot be compared with scores on PGM.
"""
