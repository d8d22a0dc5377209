import random
import re
from datetime import date, timedelta

weights = {"correct": 0.6, "fields": 0.3, "form": 0.1}
STYLES = {"american": "%B %d, %Y", "british": "%d %b %Y", "dotted": "%d.%m.%Y"}


def problems():
    for days in random.Random(0).sample(range(20_000), 300):
        day = date(1975, 1, 1) + timedelta(days)
        for style, pattern in STYLES.items():
            question = f"Write {day.strftime(pattern)} in ISO 8601."
            yield {
                "prompt": [{"role": "user", "content": question}],
                "reference": day.isoformat(),
                "group": day.isoformat(),  # no date is on both sides, in any style
                "marks": [style],
            }


def reward(problem, completion):
    answer, wanted = completion.strip(), problem["reference"]
    in_form = re.fullmatch(r"\d+-\d+-\d+", answer) is not None
    # Partial credit makes the attempts of a group differ before any is right.
    same = sum(a == b for a, b in zip(answer.split("-"), wanted.split("-"), strict=False))
    return {"correct": answer == wanted, "fields": in_form * same / 3, "form": in_form}
