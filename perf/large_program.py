"""Whether mining stays linear as one program grows: `python perf/large_program.py 5000 50000`.

Each size is mined in a process of its own. The program is generated: every paragraph has a record of its own, shares
one with all the others, and performs a common one. A third of its lines are comments.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

from hopperline.domains.cobol.mining.miner import MinedParagraph, Miner, SourceFile
from hopperline.domains.registry import resolve

RECORD = """01 R{n}.
   05 KIND-{n} PIC X.
      88 GOLD-{n} VALUE 'G'.
   05 DUE-{n} PIC S9(7)V99 COMP-3.
   05 PAID-{n} PIC S9(7)V99 COMP-3.
   05 NOTE-{n} PIC X(20).
"""
PARAGRAPH = (
    """P{n}.
*> One account.
  IF GOLD-{n} OR PAID-{n} > {n}
    COMPUTE DUE-{n} ROUNDED = DUE-{n} * 0.9
    MOVE 'REDUCED' TO NOTE-{n}
  ELSE
    ADD {n} TO DUE-{n}
  END-IF
  ADD DUE-{n} TO TOTAL
  DISPLAY NOTE-{n}
  PERFORM COUNT-ONE.
"""
    + "*>\n" * 8
)
LINES_EACH = (RECORD + PARAGRAPH).count("\n")


def program(lines):
    numbers = range(1, lines // LINES_EACH + 1)
    return "".join([
        "IDENTIFICATION DIVISION.\nPROGRAM-ID. LARGE.\nDATA DIVISION.\nWORKING-STORAGE SECTION.\n",
        "01 TOTALS.\n   05 TOTAL PIC S9(9)V99.\n   05 SEEN PIC 9(5).\n",
        *(RECORD.format(n=n) for n in numbers),
        "PROCEDURE DIVISION.\n",
        *(PARAGRAPH.format(n=n) for n in numbers),
        "COUNT-ONE.\n  ADD 1 TO SEEN.\n",
    ])  # fmt: skip


def measure(lines, most):
    miner = Miner(("ibm",), resolve("cobol-cpu")[1].sandbox)
    results = islice(miner.mine(SourceFile(program(lines), "free", {})), most)
    kept = [isinstance(each, MinedParagraph) for _, each in results]
    own, children = (resource.getrusage(each) for each in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds = time.process_time() + children.ru_utime + children.ru_stime
    return (
        f"{lines:>7,} lines: {sum(kept):,} of {len(kept):,} paragraphs in {seconds:.0f} s of CPU, "
        f"{seconds / len(kept):.3f} s each, and {max(own.ru_maxrss, children.ru_maxrss) >> 10} MB at most"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", type=int, nargs="+")
    parser.add_argument("--paragraphs", type=int, metavar="N", help="stop after N of each program")
    options = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for lines in options.lines:
            print(pool.submit(measure, lines, options.paragraphs).result(), flush=True)


if __name__ == "__main__":
    main()
