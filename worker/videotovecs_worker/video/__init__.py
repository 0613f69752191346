"""Video decoding, shot detection, keyframe selection and fingerprinting."""
