"""Puts a harness together around one paragraph."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from types import MappingProxyType

from hopperline.domains.cobol.execution.harness import Harness
from hopperline.domains.cobol.execution.layout import TITLE, anchor
from hopperline.domains.cobol.execution.program import Program, Reach
from hopperline.domains.cobol.execution.rewriting import TICK, end_test
from hopperline.domains.cobol.execution.stubs.stub import Surroundings
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.syntax.copybooks import Reader
from hopperline.domains.cobol.syntax.outline import Paragraph
from hopperline.domains.cobol.syntax.tokens import Unminable


def bound_records(observed: ObservedFields, also: Collection[int] = ()) -> dict[int, int]:
    """For each of the program's records that a harness has, its number there."""
    records = observed.analysis.records_for(observed.reach.included, also) & observed.analysis.layout.sizes.keys()
    return {record: number for number, record in enumerate(sorted(records))}


def frame(
    observed: ObservedFields,
    reader: Reader,
    codes: Mapping[int, str] = MappingProxyType({}),
    also: Collection[int] = (),
) -> Harness:
    """`codes` has code to stand for that of some of the other paragraphs, and `also` has more records."""
    program, layout, reach = observed.analysis.program, observed.analysis.layout, observed.reach
    data, paragraph = program.data, program.paragraphs[observed.number]
    records = sorted(observed.analysis.records_for(reach.included, also))
    if faults := [layout.faults[record] for record in records if record in layout.faults]:
        raise Unminable("data does not compile", faults[0])
    bound = bound_records(observed, also)
    parts = [
        TITLE + data.heading + data.entries(records),
        "01 HL-VARIANT PIC S9(9) COMP-5.\nPROCEDURE DIVISION.\n",
        *(
            f'CALL "hl_bind" USING "{n}" BY VALUE ADDRESS OF {anchor(data, record)} RETURNING OMITTED\n'
            for record, n in bound.items()
        ),
        'CALL "hl_clear_afterwards" RETURNING OMITTED\n',
        'CALL "hl_begin" USING HL-VARIANT RETURNING OMITTED\n',
        f"PERFORM HL-P{paragraph.number} THRU HL-E{reach.last}\n{end_test('the end')}.\n",
    ]
    hole, included = 0, set(reach.included)
    for number in reach.included:
        parts.append(f"HL-P{number}.\n{TICK}")
        if number == paragraph.number:
            hole = len(parts)
        else:
            parts.append(codes.get(number) or program.rewritten[number].code)
        parts.append(f"HL-E{number}. CONTINUE.\n")
        if number + 1 not in included:
            following = program.paragraphs[number + 1 : number + 2]
            parts.append(f"HL-F{number}.\n{end_test(f'GO TO {following[0].name}' if following else 'GOBACK')}.\n")
    parts += [f"HL-P{n}.\nHL-E{n}.\n{end_test(f'GO TO {program.paragraphs[n].name}')}.\n" for n in reach.left_for]
    return Harness(
        **dict(layout.build),
        head="".join(parts[:hole]),
        tail="".join(parts[hole:]),
        number=paragraph.number,
        surroundings=_surroundings(program, paragraph, reach, {each.name for each in data.fields(records)}),
        reader=reader,
        records=[layout.sizes[record] * observed.counts(record) for record in bound],
        slots={name: replace(slot, record=bound[slot.record]) for name, slot in observed.slots.items()},
        receivers=observed.receivers,
    )


def _surroundings(program: Program, paragraph: Paragraph, reach: Reach, declared: set[str]) -> Surroundings:
    """An answer may name any paragraph, file or field that the harness has."""
    around, known = program.surroundings(paragraph), {*reach.included, *reach.left_for}
    others = [program.paragraphs[number] for number in sorted(known)]
    names = [*(each.name for each in others), *(f"{each.name} OF {each.section}" for each in others if each.section)]
    return around.model_copy(
        update={
            "labels": {
                name: span for name, span in program.labels(names, paragraph.section).items() if span[0] in known
            },
            "files": {name: file for name, file in around.files.items() if file.status.split()[0] in declared},
            "blocks": [name for name in around.blocks if name in declared],
        }
    )
