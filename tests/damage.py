"""Every small edit of a JSON document."""

import json

MISSING = object()
WRONG = (MISSING, None, True, "odd\x1b", "\ud800", -1, 0, 0.5, 10**400, float("nan"), [], {})


def paths(value, above=()):
    """The keys that lead to each value, but of a list's items only the first and the last."""
    keys = list(value) if isinstance(value, dict) else []
    if isinstance(value, list) and value:
        keys = sorted({0, len(value) - 1})
    for key in keys:
        yield (*above, key)
        yield from paths(value[key], (*above, key))


def edited(document, path, new):
    """The document's text, with one value replaced or MISSING."""
    copy = holder = json.loads(json.dumps(document))
    for key in path[:-1]:
        holder = holder[key]
    if new is MISSING:
        del holder[path[-1]]
    else:
        holder[path[-1]] = new
    return json.dumps(copy)


def last_name(path):
    return [key for key in path if isinstance(key, str)][-1]
