"""XML by local names, which makes Strict Open XML read as the usual kind does."""

from collections.abc import Container, Iterator
from typing import Any

from lxml import etree

Element = Any

SAFE: dict[str, Any] = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
ON = ("1", "true")


def parse(data: bytes) -> Element:
    # Some programs write an `xml:id` twice, and no other minds.
    return etree.fromstring(data, etree.XMLParser(collect_ids=False, **SAFE))


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def child(element: Element, *path: str) -> Element:
    """`None` if there is none, or if `element` is `None`."""
    for name in path:
        if element is not None:
            element = next(element.iterchildren("{*}" + name), None)
    return element


def every(element: Element, *names: str) -> Iterator[Element]:
    """All descendants with one of these names."""
    return iter(()) if element is None else element.iter(*("{*}" + name for name in names))


def nearest(element: Element, *names: str, skip: Container[str] = ()) -> Iterator[Element]:
    """The outermost descendants with one of these names, through any wrappers."""
    for inner in () if element is None else element:
        if (name := name_of(inner)) in names:
            yield inner
        elif name not in skip:
            yield from nearest(inner, *names, skip=skip)


def attribute(element: Element, name: str, default: str = "") -> str:
    """One in a namespace comes before a bare one: a slide has both `r:id` and `id`."""
    if element is None:
        return default
    ending = "}" + name
    found = (value for key, value in element.items() if key.endswith(ending))
    return str(next(found, element.get(name, default)))


def value(element: Element, *path: str) -> str:
    return attribute(child(element, *path), "val")


def is_on(element: Element) -> bool:
    """For a switch such as `<strike/>`, which is on unless its value says otherwise."""
    return element is not None and attribute(element, "val") not in ("0", "false", "off")


def text_in(element: Element) -> str:
    return "" if element is None else "".join(element.itertext())
