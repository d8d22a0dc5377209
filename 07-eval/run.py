"""The same as `hopperline run eval`."""

import sys

from hopperline.cli import main

if __name__ == "__main__":
    main(["run", "eval", *sys.argv[1:]])
