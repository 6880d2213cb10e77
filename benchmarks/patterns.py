"""Look for a text that makes one of our regular expressions take more than linear time.

Each pattern is tried as the code uses it, on texts made by repeating a piece of one of its matches.
"""

import ast
import random
import re
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from re import _parser

import repro

LENGTH = 3000
CANDIDATES = " a0A_.-/\\\"'\n<>{}()%#:=,x\0"
CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
# These are given only short texts, or are not run to the end.
BOUNDED = {
    ("repro.reproducer.failure.tool_output", "_DUMP_HEADER"): "the line is clipped first",
    ("repro.reproducer.failure.tool_output", "_FATAL"): "the line is clipped first",
    ("repro.reproducer.failure.signature", "_QUOTED"): "the line is clipped first",
    ("repro.reproducer.failure.signature", "_TYPE_OR_IDENTIFIER"): "the line is clipped first",
    ("repro.reproducer.failure.signature", "_OPERANDS"): "the line is clipped first",
    ("repro.reduce.checks", "_QUOTED_OR_BRACES"): "the text is the user's own --test command",
    ("repro.reproducer.logs.parts", "_STRING_OR_END"): "the search stops at an unclosed string",
}
METHODS = ("match", "fullmatch", "search", "sub", "subn", "findall", "finditer", "split")


def uses():
    """Each call of a pattern that a module names or spells in place: where, what and how."""
    root = Path(repro.__file__).parent
    for path in sorted(set(root.rglob("*.py")) - {root / "__main__.py"}):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        names = vars(import_module(name.removesuffix(".__init__")))
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "attr", None) in METHODS:
                owner = ast.unparse(call.func.value)
                try:
                    pattern = eval(ast.unparse(call.args[0]) if owner == "re" else owner, names)
                except NameError:  # Built from a function's own variables.
                    continue
                is_pattern = owner == "re" or isinstance(pattern, re.Pattern)
                if is_pattern and (name, owner) not in BOUNDED:
                    yield f"{name}:{call.lineno}", re.compile(pattern), call.func.attr


def in_set(character, items):
    found = False
    for kind, value in items:
        if kind.name == "CATEGORY":
            category = CATEGORIES[value.name.rpartition("_")[2]]
            found |= bool(re.match(category, character)) != ("NOT" in value.name)
        elif kind.name != "NEGATE":
            low, high = value if kind.name == "RANGE" else (value, value)
            found |= low <= ord(character) <= high
    return found != (items[0][0].name == "NEGATE")


def example(tree, rng):
    """A text that the parsed pattern is likely to match."""
    text = ""
    for kind, value in tree:
        if kind.name == "LITERAL":
            text += chr(value)
        elif kind.name in ("ANY", "NOT_LITERAL"):
            text += rng.choice(CANDIDATES.replace("\n", ""))
        elif kind.name == "IN":
            text += rng.choice([c for c in CANDIDATES if in_set(c, value)] or "a")
        elif kind.name == "BRANCH":
            text += example(rng.choice(value[1]), rng)
        elif kind.name.endswith("_REPEAT"):
            count = min(max(value[0], rng.randint(0, 2)), value[1], 8)
            text += "".join(example(value[2], rng) for _ in range(count))
        elif kind.name in ("SUBPATTERN", "ATOMIC_GROUP"):
            text += example(value[-1] if kind.name == "SUBPATTERN" else value, rng)
    return text


def attacks(pattern):
    """Each is a start, and a piece to repeat after it."""
    rng, tree = random.Random(0), _parser.parse(pattern.pattern, pattern.flags)
    found = {("", character) for character in CANDIDATES} | {('"', '\\"')}
    for _ in range(12):
        text = example(tree, rng)[:50]
        for at in range(len(text)):
            found |= {("", text[: at + 1]), (text[:at], text[at]), (text[:at], text[at : at + 2])}
    return sorted(found)


def cost(pattern, method, start, piece, length):
    text = start + piece * (length // len(piece)) + "\1"
    text = text.encode("latin-1") if isinstance(pattern.pattern, bytes) else text
    run = getattr(pattern, method if method.endswith(("match", "search")) else "findall")
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    began = time.process_time()
    try:
        run(text)
    except TimeoutError:
        return float("inf")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - began


def slow_text(pattern, method):
    for attack in attacks(pattern):
        if cost(pattern, method, *attack, LENGTH) > 0.001:
            short = min(cost(pattern, method, *attack, LENGTH) for _ in range(3))
            if short > 1 or cost(pattern, method, *attack, 10 * LENGTH) > max(40 * short, 0.04):
                return attack
    return None


def give_up(*_):
    raise TimeoutError


if __name__ == "__main__":
    signal.signal(signal.SIGVTALRM, give_up)
    places = {(pattern, method): place for place, pattern, method in uses()}
    slow = {use: attack for use in places if (attack := slow_text(*use))}
    for use, (start, piece) in slow.items():
        print(f"{places[use]}: {use[1]} of {use[0].pattern[:60]!r} on {start!r} + {piece!r} * n")
    print(f"{len(slow)} of {len(places)} uses of patterns take more than linear time (at most 0)")
    sys.exit(bool(slow))
