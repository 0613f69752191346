"""Supervised classification of videos by genre (single-label) or by labels (multi-label).

A class is a genre or a label. In array shapes, n is the number of videos, c the number of classes,
t the number of classes that had training examples, and d the dimension of a scene vector.
"""
