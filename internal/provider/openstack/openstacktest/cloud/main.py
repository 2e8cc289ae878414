"""Serves the stand-in on loopback, prints its URL, and ends when its input does."""

import eventlet

eventlet.monkey_patch()

import json
import logging
import re
import sys
import traceback

import eventlet.tpool
import eventlet.wsgi
import webob
import webob.dec

import keystone
import neutron
import nova
import orchestration
import state
import web

VERSIONS = {"identity": ("v3.14", "v3", ""), "nova": ("v2.1", "v2.1", "2.1"), "neutron": ("v2.0", "v2.0", ""), "octavia": ("v2.0", "v2", ""),
            "glance": ("v2.9", "v2", ""), "cinder": ("v3.0", "v3", "3.0"), "heat": ("v1.0", "v1", "")}


def versions(request, name, within):
    number, path, least = VERSIONS[name]
    version = {"id": number, "status": "CURRENT", "min_version": least, "version": {"nova": "2.60", "cinder": "3.60"}.get(name, ""),
               "links": [{"rel": "self", "href": f"{request.host_url}/{name}/{path}/"}]}
    return {"version": version} if within else {"versions": {"values": [version]} if name == "identity" else [version]}


@web.route("GET", "/control")
def look(request):
    return {"things": {kind: list(some.values()) for kind, some in state.things.items()}, "disturbed": state.disturbed}


@web.route("POST", "/control")
def configure(request):
    for name, value in request.json.items():
        state.settings[name] = {**state.settings[name], **value} if isinstance(value, dict) else value
    return {}


def answer(request):
    root = re.fullmatch(r"/(%s)(/v[\d.]+)?/?" % "|".join(VERSIONS), request.path)
    if root:
        return versions(request, *root.groups())
    if not request.path.startswith(("/control", "/identity")):
        keystone.admit(request.headers.get("X-Auth-Token"))
    for method, pattern, handler in web.routes:
        match = pattern.match(request.path.removesuffix(".json"))
        if match and method == request.method:
            return handler(request, *match.groups())
    print("the stand-in has no", request.method, request.path, file=sys.stderr)
    raise web.Refusal(404, "The resource could not be found.")


@webob.dec.wsgify
def application(request):
    try:
        result = answer(request)
    except web.Refusal as refusal:
        result = refusal.status, refusal.body
    except Exception as e:
        traceback.print_exc()
        result = 500, {"error": {"message": repr(e)}}
    status, body, headers = (*result, {})[:3] if isinstance(result, tuple) else (200, result, {})
    response = webob.Response(status=status, content_type="application/json", body=b"" if body is None else json.dumps(body, default=str).encode())
    response.headers.update(headers)
    return response


def main(folder, settings):
    logging.basicConfig(level=logging.ERROR)
    state.settings.update(json.loads(settings))
    neutron.seed()
    nova.seed()
    orchestration.load(folder)
    listener = eventlet.listen(("127.0.0.1", 0), backlog=1024)
    eventlet.spawn(eventlet.wsgi.server, listener, application, log_output=False, log=logging.getLogger("wsgi"))
    print("http://127.0.0.1:%d" % listener.getsockname()[1], flush=True)
    eventlet.tpool.execute(sys.stdin.read)


main(*sys.argv[1:])
