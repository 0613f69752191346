"""The `videotovecs` command. Commands import late what they need, so that `--help` is fast."""
