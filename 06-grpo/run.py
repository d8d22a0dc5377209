"""The same as `hopperline run grpo`."""

import sys

from hopperline.cli import main

if __name__ == "__main__":
    main(["run", "grpo", *sys.argv[1:]])
