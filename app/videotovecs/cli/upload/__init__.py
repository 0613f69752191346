"""The implementation of `videotovecs add`."""
