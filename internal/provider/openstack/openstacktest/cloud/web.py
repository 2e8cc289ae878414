"""Routing and errors, which all of the stand-in's services share."""

import re
from urllib.parse import urlencode

routes = []


class Refusal(Exception):
    """An HTTP error. Each service wraps the message in a key of its own."""

    def __init__(self, status, message, wrapper="error"):
        super().__init__(message)
        self.status, self.body = status, {wrapper: {"code": status, "message": message, "type": "Refusal"}}


def route(method, pattern):
    def register(handler):
        routes.append((method, re.compile(pattern + "$"), handler))
        return handler

    return register


def page(request, items, size=3):
    """Returns one page, and the next one's URL or None. Pages are tiny, so that every client has to follow them."""
    ids = [item["id"] for item in items]
    start = ids.index(request.GET["marker"]) + 1 if request.GET.get("marker") in ids else 0
    some = items[start : start + size]
    if start + size >= len(items):
        return some, None
    return some, request.path_url + "?" + urlencode({**request.GET, "marker": some[-1]["id"]})


def listed(request, key, items):
    """A page as Nova, Neutron and Octavia write it."""
    some, following = page(request, items)
    return {key: some, **({key + "_links": [{"rel": "next", "href": following}]} if following else {})}
