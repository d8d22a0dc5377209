"""The same as `hopperline run rl-prompts`."""

import sys

from hopperline.cli import main

if __name__ == "__main__":
    main(["run", "rl-prompts", *sys.argv[1:]])
