"""A file's tokens, by Pygments, and its functions and statements, by tree-sitter or else by its lines."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

from pygments import token as classes
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.util import ClassNotFound
from tree_sitter_language_pack import get_parser

from hopperline.data.folders import matches_globs

TokenKind = Literal["comment", "string", "keyword", "name", "number", "operator"]
_PIECE = re.compile(
    r"(?P<number>\d+(?:\.\d+)?(?![\w.]))|(?P<operator>\.[A-Za-z]+\.(?!\w*\()|<>|<<|>>|[<>=!/~]=|&&|\|\||\*\*|//|"
    r"[-=]>|\+\+|--|[-+*:]=|[^\w\s])|(?P<name>\w+)"
)
# For a language that Pygments does not know either.
_COMMENT_OR_STRING = re.compile(r"""(?m)((?:^|(?<=\s))(?:#|//|--|!|;|%)(?=\s).*|/\*(?s:.*?)\*/)|"[^"\n]*"|'[^'\n]*'""")
_FUNCTION = re.compile(
    r"(?:function|method|constructor|procedure|subroutine)(?:_(?:definition|declaration|item))?|subprogram_body|"
    r"singleton_method|module_procedure|defProc|subroutine_declaration_statement"
)
_STATEMENT = re.compile(
    r"(?!end_|function_|subroutine_statement|implicit_|use_|contains_|compound_).*_statement|.*_call"
)
_NO_STATEMENT = re.compile("comment|^kBegin|^kEnd")
_BLOCK = {
    "block",
    "body_statement",
    "statement_list",
    "compound_statement",
    "statements",
    "braced_expression",
    "braced_word",
}
# Pygments gives these endings to a rarer language, or to none.
_USUALLY = {".pl": "perl", ".r": "r", ".m": "matlab", ".sql": "sql"} | dict.fromkeys(
    (".for", ".ftn", ".f77"), "fortranfixed"
)
_IDLE = {"python": "pass", "ada": "null;", "bash": ":"}
_MOST_STATEMENT_LINES = 8
_LINES_A_PART = 25


class Token(NamedTuple):
    kind: TokenKind
    text: str
    start: int


class Lines(NamedTuple):
    """Counted from 0. `end` is the first line that is not among them."""

    start: int
    end: int


@dataclass(frozen=True)
class Function:
    name: str
    lines: Lines
    statements: tuple[Lines, ...]
    """Those that have their lines to themselves."""

    def statement_at(self, line: int) -> Lines | None:
        """The innermost."""
        around = (each for each in self.statements if each.start <= line < each.end)
        return min(around, key=lambda each: each.end - each.start, default=None)


def text_of(lines: list[str], span: Lines) -> str:
    return "".join(f"{line}\n" for line in lines[span.start : span.end])


def without_statements(lines: list[str], span: Lines, statements: Iterable[Lines], language: str) -> str:
    """The text of `span`. Where a block may not be empty, a statement that does nothing stands for each."""
    kept, at = [], span.start
    for start, end in sorted(statements, key=lambda each: (each.start, -each.end)):
        if start >= at:
            margin = lines[start].removesuffix(lines[start].lstrip())
            kept += [text_of(lines, Lines(at, start)), f"{margin}{_IDLE[language]}\n" if language in _IDLE else ""]
            at = end
    return "".join(kept) + text_of(lines, Lines(at, span.end))


@lru_cache(maxsize=256)
def _lexer(language: str) -> Any:
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


def language_of(path: str, language_for: Mapping[str, str]) -> str:
    """As a Markdown fence names it. `language_for` is the recipe's key."""
    file = PurePosixPath(path)
    named = next((name for glob, name in language_for.items() if matches_globs(path, [glob])), None)
    return _language_of(f"a{file.suffix}" if file.suffix else file.name, named or _USUALLY.get(file.suffix.lower()))


@lru_cache(maxsize=256)
def _language_of(name: str, named: str | None) -> str:
    lexer = (
        _lexer(named) if named else find_lexer_class_for_filename(name) or find_lexer_class_for_filename(name.lower())
    )
    return lexer.aliases[0] if lexer and lexer.aliases else (named or PurePosixPath(name).suffix[1:]).lower()


def _spans(text: str, language: str) -> Iterator[tuple[TokenKind | None, int, str]]:
    if not (lexer := _lexer(language)):
        at = 0
        for found in _COMMENT_OR_STRING.finditer(text):
            yield None, at, text[at : found.start()]
            yield "comment" if found[1] else "string", found.start(), found[0]
            at = found.end()
        yield None, at, text[at:]
        return
    at = 0  # some lexers' own offsets start again in each line
    for kind, run in groupby(lexer.get_tokens_unprocessed(text), lambda each: _kind_of(each[1])):
        yield kind, at, (joined := "".join(each[2] for each in run))
        at += len(joined)


def _kind_of(found: Any) -> TokenKind | None:
    if found in classes.String.Doc or (found in classes.Comment and found not in classes.Comment.Preproc):
        return "comment"
    if found in classes.String:
        return "string"
    return "keyword" if found in classes.Keyword or found in classes.Name.Builtin else None


def tokenise(text: str, language: str) -> list[Token]:
    """Lexers differ on where an operator ends, so only their comments, strings and keywords are taken from them."""
    tokens = []
    for kind, start, span in _spans(text, language):
        if kind in ("comment", "string"):
            tokens.append(Token(kind, span, start))
            continue
        for piece in _PIECE.finditer(span):
            own: Any = piece.lastgroup
            tokens.append(Token(kind if kind and own == "name" else own, piece[0], start + piece.start()))
    return tokens


def without_comments(text: str, language: str) -> str:
    """Every other character keeps its line."""
    return "".join("\n" * span.count("\n") if kind == "comment" else span for kind, _, span in _spans(text, language))


@lru_cache(maxsize=64)
def grammar_of(language: str) -> str | None:
    names = _lexer(language).aliases if _lexer(language) else [language]
    for name in (each.removesuffix("fixed") for each in names):
        try:
            get_parser(name)
        except LookupError:
            continue
        return str(name)
    return None


def find_functions(text: str, language: str) -> list[Function]:
    """Where there is no grammar, or it finds no function, runs of lines stand for them."""
    lines, code = text.split("\n"), without_comments(text, language).split("\n")
    grammar = grammar_of(language)
    found = list(_parse(get_parser(grammar).parse(text.encode()).root_node, code)) if grammar else []
    return found or list(_by_lines(lines, code))


def _descendants(node: Any) -> Iterator[Any]:
    waiting = node.named_children[::-1]
    while waiting:
        yield (each := waiting.pop())
        waiting += each.named_children[::-1]


def _lines_of(node: Any) -> Lines:
    return Lines(node.start_point[0], node.start_point[0] + node.text.rstrip().count(b"\n") + 1)


def _parse(root: Any, code: list[str]) -> Iterator[Function]:
    done = 0
    for node in (each for each in _descendants(root) if _FUNCTION.fullmatch(each.type)):
        lines, inner = _lines_of(node), list(_descendants(node))
        if lines.start < done or lines.end - lines.start < 2:
            continue
        if node.has_error and any(_FUNCTION.fullmatch(each.type) for each in inner):
            continue  # the grammar has missed its end, and taken in the next ones
        done = lines.end
        statements = {
            span: None
            for each in inner
            if (_STATEMENT.fullmatch(each.type) or each.parent.type in _BLOCK) and not _NO_STATEMENT.search(each.type)
            if each.type not in _BLOCK and not each.has_error
            if lines.start < (span := _lines_of(each)).start and span.end - span.start <= _MOST_STATEMENT_LINES
            if _stands_alone(each, code[span.start : span.end])
        }
        names = node.parent.child_by_field_name("lhs"), node.child_by_field_name("name")
        named = next(filter(None, (*names, *(it for it in inner if it.type in ("name", "identifier")))), None)
        yield Function(named.text.decode() if named else f"line {lines.start + 1}", lines, tuple(statements))


def _stands_alone(node: Any, code: list[str]) -> bool:
    own, first = "".join(node.text.decode().split()), "".join(code[0].split())
    return bool(first) and own.startswith(first.rstrip(";"))


def _by_lines(lines: list[str], code: list[str]) -> Iterator[Function]:
    """A part ends at a blank line before one that is not indented, or once it is long."""
    start = 0
    for end in range(1, len(lines) + 1):
        is_break = end == len(lines) or (not lines[end - 1].strip() and lines[end][:1].strip())
        if not is_break and end - start < _LINES_A_PART:
            continue
        if used := [at for at in range(start, end) if code[at].strip()]:
            alone = tuple(Lines(at, at + 1) for at in used[1:] if len(re.findall(r"\w+", code[at])) > 1)
            yield Function(f"line {used[0] + 1}", Lines(used[0], used[-1] + 1), alone)
        start = end
