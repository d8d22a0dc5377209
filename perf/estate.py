"""Writes a made-up COBOL estate of any size, with copies planted in it. A smaller one is the start of a larger."""

import random
import re
from itertools import count

NOUNS = (
    "ACCT ADDR AMT BAL BRANCH CARD CLAIM CODE COUNT CUST DATE DAY FEE FLAG ITEM KEY LIMIT LOAN NAME RATE TAX TERM TOTAL"
)
PROSE = "the a of each when total record file is read written before after checked balance month rate customer old new"
PICTURES = ["X({})", "9({})", "S9({})V99 COMP-3", "S9({}) COMP", "X({}) VALUE SPACES", "9({}) VALUE ZERO"]
STATEMENTS = [
    "MOVE {0} TO {1}",
    "MOVE {0} TO {1}",
    "MOVE {3} TO {0}",
    "MOVE 'E{3}' TO {0}",
    "ADD {0} TO {1}",
    "SUBTRACT {3} FROM {1}",
    "COMPUTE {0} ROUNDED =\n    {1} * {2} / {3}",
    "IF {0} > {1}\n    MOVE {1} TO {2}\nEND-IF",
    "IF {0} = {3}\n    ADD 1 TO {1}\nELSE\n    INITIALIZE {2}\nEND-IF",
    "DISPLAY 'STEP {3}: ' {0}",
    "CALL 'SUB{3}' USING {0} {1}",
]
# Programs of one application share their error handling, which makes unrelated ones look alike.
BOILERPLATE = [
    "9999-ABEND.",
    *(f"    DISPLAY 'ABEND, PART {n}: ' ABEND-TEXT ({n})" for n in range(1, 25)),
    "    CALL 'CEE3ABD' USING ABEND-CODE ABEND-TIMING.",
]


def program(number):
    draw, nouns, prose = random.Random(number), NOUNS.split(), PROSE.split()
    names = list(dict.fromkeys("WS-" + "-".join(draw.sample(nouns, 3)) for _ in range(draw.randint(20, 100))))
    lines = ["IDENTIFICATION DIVISION.", f"PROGRAM-ID. P{number}.", "AUTHOR. A PERSON.", "DATA DIVISION."]
    lines += ["WORKING-STORAGE SECTION.", "01  WS-AREA."]
    lines += [f"    05  {name:<26}PIC {draw.choice(PICTURES).format(draw.randint(1, 16))}." for name in names]
    lines.append("PROCEDURE DIVISION.")
    for paragraph in range(draw.randint(4, 30)):
        lines += ["*" * 64, "* " + " ".join(draw.choices(prose, k=7)), f"{paragraph + 1}00-{draw.choice(nouns)}."]
        for statement in draw.choices(STATEMENTS, k=draw.randint(4, 14)):
            written = statement.format(*draw.choices(names, k=3), int(draw.random() * 999))
            lines += ["    " + line for line in written.split("\n")]
        lines[-1] += "."
    return "".join((" " * 6 if line[0] == "*" else " " * 7) + line + "\n" for line in lines + BOILERPLATE)


def numbered(text):
    return "".join(f"{n * 10:06}{line[6:]:<66}REL00042\n" for n, line in enumerate(text.splitlines(), 1))


def edited(text):
    """One line in 70 gives way to another."""
    return "".join("           CONTINUE\n" if n % 70 == 69 else line for n, line in enumerate(text.splitlines(True)))


DISGUISES = {
    "exact": str,
    "lower-case": str.lower,
    "renumbered": numbered,
    "edited": edited,
    "renamed": lambda text: re.sub(r"WS-([A-Z-]+)", lambda name: "W-" + name[1][::-1], edited(text)),
}


def write(folder, size):
    """Returns each planted copy as its disguise, its path and its original's. A third of the others have numbers."""
    planted, written, disguises = [], 0, list(DISGUISES)
    for number in count():
        text, path = program(number), f"{number // 1000:03}/P{number:06}.cbl"
        files = {path: text}
        if number % 10 == 0:
            disguise = disguises[number // 10 % len(disguises)]
            files[copy := f"{number // 1000:03}/Q{number:06}.cbl"] = DISGUISES[disguise](text)
            planted.append((disguise, copy, path))
        elif number % 3 == 0:
            files[path] = numbered(text)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        written += sum((folder / name).write_text(content) for name, content in files.items())
        if written >= size:
            return planted
