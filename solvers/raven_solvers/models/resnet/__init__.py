"""Implement the ResNet baseline, with and without a Dynamic Residual Tree (DRT).

Both are from Zhang, Gao, Jia, Zhu and Zhu, "RAVEN: A Dataset for Relational and Analogical Visual
rEasoNing".
"""
