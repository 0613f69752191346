"""Demuxing and decoding. No module outside this package imports PyAV."""
