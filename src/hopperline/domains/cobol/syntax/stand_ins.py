"""Our own definitions of the names that CICS, Db2, IMS and MQ supply, used unless the sources hold the real ones.

Sizes and numeric codes are the systems'. A one-byte key or attribute only has a value of its own.
"""

import zlib
from collections.abc import Iterable

IMPLICIT = {"DFHEIBLK": r"EIB[A-Z]", "DLIDIB": r"DIB(STAT|SEGM)", "SQLCA": r"SQLCODE\b"}
"""The blocks that a translator adds, each with the pattern of the names that call for it."""

_RESPONSES = {
    "NORMAL": 0, "ERROR": 1, "EOF": 4, "TERMIDERR": 11, "FILENOTFOUND": 12, "DSIDERR": 12, "NOTFND": 13, "DUPREC": 14,
    "DUPKEY": 15, "INVREQ": 16, "IOERR": 17, "NOSPACE": 18, "NOTOPEN": 19, "ENDFILE": 20, "ILLOGIC": 21, "LENGERR": 22,
    "QZERO": 23, "ITEMERR": 26, "PGMIDERR": 27, "TRANSIDERR": 28, "ENDDATA": 29, "MAPFAIL": 36, "QIDERR": 44,
    "SYSIDERR": 53, "NOTAUTH": 70, "DISABLED": 84, "LOCKED": 100, "CONTAINERERR": 110, "CHANNELERR": 122,
}  # fmt: skip
_MQ_NUMBERS = {
    "MQCC-OK": 0, "MQCC-WARNING": 1, "MQCC-FAILED": 2, "MQRC-NONE": 0, "MQRC-NO-MSG-AVAILABLE": 2033,
    "MQRC-TRUNCATED-MSG-ACCEPTED": 2079, "MQRC-TRUNCATED-MSG-FAILED": 2080, "MQRC-Q-FULL": 2053,
    "MQRC-ALREADY-CONNECTED": 2002, "MQRC-UNKNOWN-OBJECT-NAME": 2085, "MQOT-Q": 1, "MQHC-DEF-HCONN": 0,
    "MQOO-INPUT-AS-Q-DEF": 1, "MQOO-INPUT-SHARED": 2, "MQOO-INPUT-EXCLUSIVE": 4, "MQOO-BROWSE": 8, "MQOO-OUTPUT": 16,
    "MQOO-INQUIRE": 32, "MQOO-SET": 64, "MQOO-SAVE-ALL-CONTEXT": 128, "MQOO-PASS-ALL-CONTEXT": 512,
    "MQOO-FAIL-IF-QUIESCING": 8192, "MQCO-NONE": 0, "MQCO-DELETE": 1, "MQGMO-NO-WAIT": 0, "MQGMO-WAIT": 1,
    "MQGMO-SYNCPOINT": 2, "MQGMO-NO-SYNCPOINT": 4, "MQGMO-BROWSE-FIRST": 16, "MQGMO-BROWSE-NEXT": 32,
    "MQGMO-ACCEPT-TRUNCATED-MSG": 64, "MQGMO-FAIL-IF-QUIESCING": 8192, "MQGMO-CONVERT": 16384, "MQPMO-SYNCPOINT": 2,
    "MQPMO-NO-SYNCPOINT": 4, "MQPMO-DEFAULT-CONTEXT": 32, "MQPMO-NEW-MSG-ID": 64, "MQPMO-PASS-ALL-CONTEXT": 512,
    "MQPMO-FAIL-IF-QUIESCING": 8192, "MQMT-REQUEST": 1, "MQMT-REPLY": 2, "MQMT-REPORT": 4, "MQMT-DATAGRAM": 8,
    "MQPER-NOT-PERSISTENT": 0, "MQPER-PERSISTENT": 1, "MQPER-PERSISTENCE-AS-Q-DEF": 2, "MQCCSI-Q-MGR": 0,
    "MQENC-NATIVE": 785, "MQEI-UNLIMITED": -1, "MQWI-UNLIMITED": -1, "MQRO-NONE": 0, "MQFB-NONE": 0,
}  # fmt: skip
_WORD = "S9(9) BINARY"


def response_code(name: str) -> int:
    """For DFHRESP and DFHVALUE. A name that is not listed gets a number of its own."""
    return _RESPONSES.get(name, 1000 + zlib.crc32(name.encode()) % 1000)


def _group(level: int, name: str, fields: Iterable[tuple[str, str]]) -> str:
    entries = (f"           {level + 4:02} {field}\n              PIC {picture}.\n" for field, picture in fields)
    return f"       {level:02} {name}.\n{''.join(entries)}"


def _by_picture(pictures: dict[str, str], prefix: str = "") -> list[tuple[str, str]]:
    return [(prefix + name, picture) for picture, names in pictures.items() for name in names.split()]


def _bytes(names: str) -> list[tuple[str, str]]:
    return [(name, f'X VALUE "{chr(ord("0") + number)}"') for number, name in enumerate(names.split())]


def _mq(name: str, pictures: dict[str, str]) -> str:
    """A program copies these under a 01-level of its own."""
    return _group(10, name, [(f"{name}-STRUCID", f'X(4) VALUE "{name[2:]}"'), *_by_picture(pictures, f"{name}-")])


_TRIGGER = _mq("MQTM", {
    _WORD: "VERSION APPLTYPE", "X(48)": "QNAME PROCESSNAME", "X(64)": "TRIGGERDATA", "X(256)": "APPLID",
    "X(128)": "ENVDATA USERDATA",
})  # fmt: skip
_MQ_STRUCTURES = {
    "CMQTM": _TRIGGER,
    "CMQOD": _mq("MQOD", {
        _WORD: "VERSION OBJECTTYPE", "X(48)": "OBJECTNAME OBJECTQMGRNAME DYNAMICQNAME", "X(12)": "ALTERNATEUSERID",
    }),
    "CMQMD": _mq("MQMD", {
        _WORD: "VERSION REPORT MSGTYPE EXPIRY FEEDBACK ENCODING CODEDCHARSETID PRIORITY PERSISTENCE BACKOUTCOUNT",
        "X(8)": "FORMAT PUTDATE PUTTIME", "X(24)": "MSGID CORRELID", "X(48)": "REPLYTOQ REPLYTOQMGR",
        "X(12)": "USERIDENTIFIER", "X(28)": "PUTAPPLNAME",
    }),
    "CMQGMO": _mq("MQGMO", {_WORD: "VERSION OPTIONS WAITINTERVAL MATCHOPTIONS", "X(48)": "RESOLVEDQNAME"}),
    "CMQPMO": _mq("MQPMO", {_WORD: "VERSION OPTIONS TIMEOUT CONTEXT", "X(48)": "RESOLVEDQNAME RESOLVEDQMGRNAME"}),
}  # fmt: skip

STAND_INS = {
    "DFHEIBLK": _group(1, "DFHEIBLK", _by_picture({
        "S9(7) COMP-3": "EIBTIME EIBDATE EIBTASKN",
        "S9(4) COMP": "EIBCPOSN EIBCALEN",
        "S9(8) COMP": "EIBRESP EIBRESP2",
        "X": "EIBAID EIBSYNC EIBFREE EIBRECV EIBATT EIBEOC EIBFMH EIBCOMPL EIBSIG EIBCONF EIBERR EIBRLDBK",
        "X(2)": "EIBFN",
        "X(4)": "EIBTRNID EIBTRMID EIBERRCD",
        "X(6)": "EIBRCODE",
        "X(8)": "EIBDS EIBREQID EIBRSRCE",
    })),
    "DFHAID": _group(1, "DFHAID", _bytes(
        "DFHNULL " + " ".join(f"DFHPF{key}" for key in range(1, 25))
        + " DFHENTER DFHCLEAR DFHCLRP DFHPEN DFHOPID DFHMSRE DFHSTRF DFHTRIG DFHPA1 DFHPA2 DFHPA3"
    )),
    "DFHBMSCA": _group(1, "DFHBMSCA", _bytes(
        "DFHDFCOL DFHBLUE DFHRED DFHPINK DFHGREEN DFHTURQ DFHYELLO DFHNEUTR DFHDFHI DFHBLINK DFHREVRS DFHUNDLN "
        "DFHBMPEM DFHBMPNL DFHBMASK DFHBMUNP DFHBMUNN DFHBMPRO DFHBMBRY DFHBMDAR DFHBMFSE DFHBMPRF DFHBMASF DFHBMASB "
        "DFHBMEOF DFHBMCUR DFHUNNOD DFHUNIMD DFHUNNUM DFHUNINT DFHUNNON DFHPROTI DFHPROTN"
    )),
    "DLIDIB": _group(1, "DLIDIB", _by_picture({
        "X(2)": "DIBSTAT DIBSEGLV", "X(8)": "DIBSEGM DIBDBDNM", "S9(4) COMP": "DIBKFBL",
    })),
    "SQLCA": _group(1, "SQLCA", _by_picture({
        "S9(9) COMP-5": "SQLCABC SQLCODE",
        "S9(9) COMP-5 OCCURS 6": "SQLERRD",
        "S9(4) COMP-5": "SQLERRML",
        "X": " ".join(f"SQLWARN{flag}" for flag in "0123456789A"),
        "X(5)": "SQLSTATE",
        "X(8)": "SQLCAID SQLERRP",
        "X(70)": "SQLERRMC",
        "X(72)": "SQLERRM",
    })),
    "CMQV": _group(10, "MQ-NAMES", [
        *((name, f"{_WORD} VALUE {number}") for name, number in _MQ_NUMBERS.items()),
        ("MQMI-NONE", "X(24) VALUE LOW-VALUES"), ("MQCI-NONE", "X(24) VALUE LOW-VALUES"),
        ("MQFMT-STRING", 'X(8) VALUE "MQSTR"'), ("MQFMT-NONE", "X(8) VALUE SPACES"),
    ]),
    **{name + suffix: text for name, text in _MQ_STRUCTURES.items() for suffix in "VL"},
}  # fmt: skip
