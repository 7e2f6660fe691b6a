"""Entry point of `python -m saliency_ros.cli`, which is equivalent to `saliency`."""

import sys

from saliency_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
