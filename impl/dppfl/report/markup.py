"""The page is built as a tree, and ElementTree escapes every text and attribute in it."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

Content: TypeAlias = Element | str


def tag(name: str, /, *children: Content, **attributes: object) -> Element:
    """In an attribute's name, a last underscore is dropped and any other is a hyphen."""
    named = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, named)
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def section(anchor: str, title: str, *children: Content) -> Element:
    return tag("section", tag("h2", title), *children, id=anchor)


def note(text: str) -> Element:
    return tag("p", text, class_="note")


def table(header: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    head = tag("thead", tag("tr", *(tag("th", title) for title in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="table")


def facts(pairs: Iterable[tuple[str, str]], style: str) -> Element:
    items = (tag("div", tag("dt", name), tag("dd", value)) for name, value in pairs)
    return tag("dl", *items, class_=style)


def legend(entries: Iterable[tuple[str, str]]) -> Element:
    """From labels and their colours."""
    keys = (tag("span", tag("i", style=f"background:{colour}"), text) for text, colour in entries)
    return tag("div", *keys, class_="legend")
