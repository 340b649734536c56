"""The detectors' parts. This file imports none: layers must load where MMYOLO cannot.

Shape letters: B images, C channels, H rows, W columns, T = H * W tokens,
N attention heads, D channels of a head.
"""
