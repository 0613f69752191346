"""Detection of shared footage by spatial and temporal alignment of two fingerprints.

The probe is the shorter video, and the reference is the longer one. A sample is one image of a
fingerprint. Indexes and offsets are in samples.
"""
