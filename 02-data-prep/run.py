"""The same as `hopperline run data-prep`."""

import sys

from hopperline.cli import main

if __name__ == "__main__":
    main(["run", "data-prep", *sys.argv[1:]])
