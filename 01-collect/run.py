"""The same as `hopperline run collect`."""

import sys

from hopperline.cli import main

if __name__ == "__main__":
    main(["run", "collect", *sys.argv[1:]])
