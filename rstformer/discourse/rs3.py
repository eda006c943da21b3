"""Read .rs3 and .rs4 trees (RSTTool and rstWeb XML)."""

from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from rstformer.discourse.document import Discourse
from rstformer.discourse.relations import relation_class
from rstformer.discourse.tree import Node, Tree, as_tree
from rstformer.errors import InputError

MAX_BYTES = 100_000_000
Span = tuple[int, int]


def read_tree(path: str | Path) -> Discourse:
    """Read an .rs3 or .rs4 file. The text is its segments joined by one space.

    N-ary nuclei become right-branching binary nodes. Signals and secondary edges are ignored.
    """
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES // 10**6} MB for a tree")
        return _discourse(ElementTree.parse(path).getroot())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except DefusedXmlException as error:
        raise InputError(f"{path}: XML entity declarations are not allowed") from error
    except (ParseError, LookupError) as error:
        raise InputError(f"{path}: not valid XML ({error})") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _discourse(root: Element | None) -> Discourse:
    if root is None or root.find("body") is None:
        raise InputError("no <body> element: this is not an .rs3 or .rs4 tree")
    segments = root.findall("body/segment")
    texts, edus, start = [], [], 0
    for segment in segments:
        texts.append("".join(segment.itertext()).strip())
        if not texts[-1]:
            raise InputError(f"segment {segment.get('id')} has no text")
        edus.append((start, start + len(texts[-1])))
        start += len(texts[-1]) + 1
    multinuclear = {rel.get("name", "").lower() for rel in root.iterfind(".//rel[@type='multinuc']")}
    return Discourse(" ".join(texts), tuple(edus), _tree(segments, root.findall("body/group"), multinuclear))


def _tree(segments: list[Element], groups: list[Element], multinuclear: set[str]) -> Tree:
    ids = [unit.get("id", "") for unit in segments + groups]
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(f"id {repeated[0]!r} is used more than once")
    units = dict(zip(ids, segments + groups, strict=True))
    leaves = {name: (index, index + 1) for index, name in enumerate(ids[: len(segments)])}

    children = defaultdict(list)
    for name, unit in units.items():
        parent = unit.get("parent", "")
        if parent and parent not in units:
            raise InputError(f"{unit.tag} {name} names the parent {parent}, which does not exist")
        children[parent].append(name)
    top_down = list(children[""])
    for name in top_down:
        top_down.extend(children[name] if name else ())
    if len(top_down) < len(units):
        raise InputError(f"the parents of unit {min(units.keys() - top_down)} form a cycle")

    nodes: list[Node] = []
    spans: dict[str, Span] = {}
    for name in reversed(top_down):
        nuclei = [(leaves[name], "span")] if name in leaves else []
        satellites: list[tuple[Span, str]] = []
        for child in children[name]:
            relation = units[child].get("relname", "").lower()
            nuclear = relation == "span" or (units[name].get("type") == "multinuc" and relation in multinuclear)
            (nuclei if nuclear else satellites).append((spans[child], relation))
        try:
            spans[name] = _join(sorted(nuclei), sorted(satellites), nodes)
        except InputError as error:
            raise InputError(f"{units[name].tag} {name}: {error}") from error
    return as_tree(nodes)


def _join(nuclei: list[tuple[Span, str]], satellites: list[tuple[Span, str]], nodes: list[Node]) -> Span:
    """Append the binary nodes of one unit: nuclei first, then satellites from the nearest outwards."""
    if not nuclei:
        raise InputError("it has no nucleus")
    if len(nuclei) > 1 and any(relation == "span" for _, relation in nuclei):
        raise InputError("it has several nuclei but no multinuclear relation")
    start, end = nuclei[0][0][0], nuclei[-1][0][1]
    parts = sorted(span for span, _ in nuclei + satellites)
    if any(a[1] != b[0] for a, b in pairwise(parts)) or any(start <= a < end for (a, _), _ in satellites):
        raise InputError("its children are not adjacent in the text")
    new = [Node(a, b, end, "NN", relation) for (a, b), relation in nuclei[:-1]]
    for (a, b), relation in satellites:
        if a == end:
            new.append(Node(start, a, b, "NS", relation))
            end = b
    for (a, b), relation in reversed(satellites):
        if b == start:
            new.append(Node(a, b, end, "SN", relation))
            start = a
    for node in new:
        relation_class(node.relation)
    nodes += new
    return start, end
