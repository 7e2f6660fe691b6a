"""The `saliency` command. Its modules import heavy libraries lazily, to keep `--help` fast."""
