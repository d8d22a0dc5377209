"""Asks the compiler where each field is, so that no rule of any dialect's storage is repeated here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hopperline.domains.cobol.execution.host import Build, DoesNotCompile, build_host, pack_patches
from hopperline.domains.cobol.execution.values import Representation, Sign, Slot
from hopperline.domains.cobol.syntax.data import UNNAMED, DataDivision, Field
from hopperline.domains.cobol.syntax.tokens import Unminable, texts
from hopperline.sandbox import Sandbox

TITLE = "IDENTIFICATION DIVISION. PROGRAM-ID. HARNESS.\n"
_MAX_RECORD_BYTES = 2**23
_ATTEMPTS = 6
# libcob's COB_TYPE and COB_FLAG values.
_USAGES: dict[int, Representation] = {
    1: "group",
    16: "display",
    17: "binary",
    18: "packed",
    19: "float",
    20: "float",
    33: "text",
}
_USAGES |= {27: "native", 34: "text", 35: "edited", 36: "edited", 64: "text"}
_SIGNED, _SEPARATE, _LEADING, _SWAPPED, _POINTER, _NO_SIGN_NIBBLE = 1, 2, 4, 32, 128, 256


@dataclass(frozen=True)
class Layout:
    build: Build
    places: dict[Field, Slot]
    """For a field in a table, that of the first element."""
    initial: dict[Field, bytes]
    sizes: dict[int, int]
    """Of each record that compiles."""
    faults: dict[int, str]

    def initial_content(self, field: Field, element: Slot) -> bytes:
        """What an element of the field starts with, if a group around it was short enough to be noted."""
        for each in (field, *field.ancestors()):
            at = element.offset - self.places[each].offset if each in self.places else -1
            if at >= 0 and len(content := self.initial[each][at : at + element.size]) == element.size:
                return content
        return b""

    def element(self, field: Field, subscripts: Sequence[int]) -> Slot:
        tables = zip(field.tables, subscripts, strict=True)
        shift = sum(self.places[table].size * (subscript - 1) for table, subscript in tables if table in self.places)
        return replace(self.places[field], offset=self.places[field].offset + shift)


def probe(data: DataDivision, records: set[int], build: Build, sandbox: Sandbox) -> Layout:
    """A record that does not compile is left out, and costs only the paragraphs that use it."""
    faults = {each.record: f"{each.name} has no fields" for each in data.fields(records) if _is_hollow(each)}
    for _ in range(_ATTEMPTS):
        kept = sorted(records - faults.keys())
        fillers = (each for each in data.fields(kept) if each.name == "FILLER" and (each.conditions or each.occurs))
        names = {each: f"{UNNAMED}-{number}" for number, each in enumerate(fillers)}
        fields = {each: name for each in data.fields(kept) if (name := _operand(data, each, names.get(each)))}
        source, owners = _program(data, kept, fields, names)
        try:
            with build_host(source, build, sandbox) as host:
                (run,) = host.run([pack_patches([])])[0]
        except DoesNotCompile as error:
            located = zip(error.diagnosis.lines, error.diagnosis.errors, strict=False)
            if not (blamed := {owners[line]: text for line, text in located if line in owners}):
                raise Unminable("data division does not compile", str(error)) from None
            faults |= blamed
        else:
            if run.fault:
                raise Unminable("data division does not run", run.fault)
            return _read(fields, run.behaviour.calls, build, faults)
    raise Unminable("data division does not compile", next(reversed(faults.values())))


def _is_hollow(field: Field) -> bool:
    """As a group is whose copybook is missing."""
    return not field.children and 0 < len(field.entry) <= 3 and field.parent is None


def anchor(data: DataDivision, record: int) -> str | None:
    return next(filter(None, (_operand(data, root) for root in data.records[record])), None)


def _operand(data: DataDivision, field: Field, name: str | None = None) -> str | None:
    name = name or data.name_of(field)
    return f"{name} ({' '.join('1' * len(field.tables))})" if name and field.tables else name


def _program(
    data: DataDivision, records: list[int], fields: dict[Field, str], names: Mapping[Field, str]
) -> tuple[str, dict[int, int]]:
    """Its text, and the record that each line belongs to."""
    parts: list[tuple[str, int | None]] = [(TITLE + data.heading, None)]
    parts += [(data.entries([record], names), record) for record in records]
    parts.append(("PROCEDURE DIVISION.\n", None))
    for table in data.fields(records):  # so that each group has its full size
        if (counter := data.counter_of(table)) in fields and counter:
            parts.append((f"MOVE {table.occurs} TO {fields[counter]}\n", table.record))
    roots = {record: anchor(data, record) for record in records}
    for field, name in list(fields.items()):
        if root := roots[field.record]:
            parts.append((f'CALL "hl_place" USING {root}\n {name} RETURNING OMITTED\n', field.record))
        else:
            del fields[field]
    parts.append(('CALL "hl_end" USING "end" RETURN-CODE.\n', None))
    owners = [owner for text, owner in parts for _ in range(text.count("\n"))]
    return "".join(text for text, _ in parts), {
        line: owner for line, owner in enumerate(owners, 1) if owner is not None
    }


def _read(fields: dict[Field, str], described: str, build: Build, faults: dict[int, str]) -> Layout:
    layout = Layout(build, {}, {}, {}, faults)
    for field, line in zip(fields, described.splitlines(), strict=True):
        *numbers, content = line.split(" ")
        offset, size, kind, digits, scale, flags = map(int, numbers)
        usage = _USAGES.get(kind, "opaque")
        usage = "native" if usage == "binary" and not flags & _SWAPPED else usage
        if flags & (_POINTER | _NO_SIGN_NIBBLE) or scale < 0 or "POINTER" in texts(field.entry):
            usage = "opaque"
        layout.places[field] = Slot(field.record, offset, size, usage, digits, scale, _sign(flags), build.encoding)
        layout.initial[field] = bytes.fromhex(content)
        end = offset + size * (max(1, field.occurs) if field.parent is None else 1)
        layout.sizes[field.record] = max(end, layout.sizes.get(field.record, 0))
    for record in [record for record, size in layout.sizes.items() if size > _MAX_RECORD_BYTES]:
        faults[record] = f"a record of {layout.sizes.pop(record)} bytes is too large"
    return layout


def _sign(flags: int) -> Sign:
    if not flags & _SIGNED:
        return "none"
    if flags & _SEPARATE:
        return "leading separate" if flags & _LEADING else "trailing separate"
    return "leading" if flags & _LEADING else "trailing"
