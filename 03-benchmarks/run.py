"""The same as `hopperline run benchmarks`."""

import sys

from hopperline.cli import main

if __name__ == "__main__":
    main(["run", "benchmarks", *sys.argv[1:]])
