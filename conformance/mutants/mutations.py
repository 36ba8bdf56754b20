"""mutmut's mutations of a module.

mutmut's own runner passes over decorated functions and module-level code, and so over the ranges
of a configuration and every constant. Here its operators are applied to those too.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import libcst as cst
from libcst.metadata import MetadataWrapper, WhitespaceInclusivePositionProvider
from mutmut.mutation.mutators import mutation_operators

from mutants import scope

_TOKEN = re.compile(r" ?(?:\w+|[-+*/<>=!]+|\S)|\n")
_INDENTATION = re.compile(r"(?m)^ +")


@dataclass(frozen=True)
class Mutant:
    name: str
    """The function and the change, with no line number, so that edits elsewhere keep it."""
    module: str
    source: str
    lines: range
    """Those of the statement that it changes."""


def mutants_of(module: str, source: str) -> Iterator[Mutant]:
    if module in scope.LEFT_OUT:
        return
    wrapper = MetadataWrapper(cst.parse_module(source))
    tree, positions = wrapper.module, wrapper.resolve(WhitespaceInclusivePositionProvider)
    line_starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]

    def replaced(node: cst.CSTNode, mutated: cst.CSTNode) -> str:
        if isinstance(node, cst.BaseCompoundStatement):  # Slower, but it keeps the indentation.
            return cst.ensure_type(tree.deep_replace(node, mutated), cst.Module).code
        span = positions[node]
        start, end = (line_starts[at.line - 1] + at.column for at in (span.start, span.end))
        return source[:start] + tree.code_for_node(mutated) + source[end:]

    seen: Counter[str] = Counter()
    for node, statement, names in _nodes_in_scope(module, tree, tree, ()):
        for mutated in _mutations(node):
            text, span = replaced(node, mutated), positions[statement]
            name = f"{_place(module, names)} {_change(source, text)}"
            seen[name] += 1
            name += f" #{seen[name]}" if seen[name] > 1 else ""
            yield Mutant(name, module, text, range(span.start.line, span.end.line))


def _mutations(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    for kind, _, operator in mutation_operators:
        if isinstance(node, kind):
            yield from (new for new in operator(node) if not scope.changes_only_text(node, new))


def _nodes_in_scope(
    module: str, node: cst.CSTNode, statement: cst.CSTNode, names: tuple[str, ...]
) -> Iterator[tuple[cst.CSTNode, cst.CSTNode, tuple[str, ...]]]:
    """Each node, with its statement and the names of the classes and functions around it."""
    if isinstance(node, cst.ClassDef | cst.FunctionDef):
        names = (*names, node.name.value)
    if isinstance(node, cst.BaseStatement):
        statement = node
    if _place(module, names) in scope.LEFT_OUT or scope.is_for_type_checkers(node):
        return
    yield node, statement, names
    for child in node.children:
        if not scope.is_text_for_people(child, node):
            yield from _nodes_in_scope(module, child, statement, names)


def _place(module: str, names: tuple[str, ...]) -> str:
    return f"{module}:{'.'.join(names)}"


def _change(source: str, mutated: str) -> str:
    """Such as `len(data) «>= → >» 2, Code`: the tokens that differ, with some of their line."""
    line_start = source.rfind("\n", 0, _shared_start(source, mutated)) + 1
    old, new = (
        _TOKEN.findall(_INDENTATION.sub("", text[line_start:])) for text in (source, mutated)
    )
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    before = "".join(old[:head][-12:])
    was, now = ("".join(tokens[head : len(tokens) - tail]).strip()[:60] for tokens in (old, new))
    after = "".join(old[len(old) - tail :][:4]).partition("\n")[0]
    return " ".join(f"{before} «{was} → {now}» {after}".split())


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
