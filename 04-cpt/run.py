"""The same as `hopperline run cpt`."""

import sys

from hopperline.cli import main

if __name__ == "__main__":
    main(["run", "cpt", *sys.argv[1:]])
