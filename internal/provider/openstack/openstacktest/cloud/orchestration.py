"""Orchestration API v1, in front of Heat's own engine.

The engine is a library here, as in Heat's unit tests: it is never started, has no message bus, and keeps its stacks in SQLite.
It parses, validates, creates and updates them, and its real clients call the stand-in's other services.
"""

import functools

import eventlet
from heat.common import context, exception, messaging, template_format
from heat.db.sqlalchemy import api as database, models
from heat.engine import scheduler, service
from heat.rpc import client as rpc
from oslo_config import cfg
from oslo_messaging.rpc.dispatcher import ExpectedException

import keystone
from state import settings
from web import Refusal, route

STACKS = "/heat/v1/project/stacks"
STACK = STACKS + "/([^/]+)/([^/]+)"
engine = None


def load(folder):
    global engine
    cfg.CONF.import_opt("keystone_backend", "heat.engine.clients.os.keystone.heat_keystoneclient")
    cfg.CONF([], project="heat", default_config_files=[], default_config_dirs=[])
    for name, value in {"convergence_engine": False, "deferred_auth_method": "password", "plugin_dirs": [], "environment_dir": folder + "/none",
                        "keystone_backend": "heat.engine.clients.os.keystone.fake_keystoneclient.FakeKeystoneClient"}.items():
        cfg.CONF.set_override(name, value)
    cfg.CONF.set_override("connection", f"sqlite:///{folder}/heat.sqlite", "database")
    cfg.CONF.set_override("sqlite_synchronous", False, "database")
    cfg.CONF.set_override("backups_enabled", False, "volumes")
    messaging.setup("fake://", optional=True)
    models.BASE.metadata.create_all(database.get_engine())
    engine = service.EngineService("stand-in", "engine")
    engine.engine_id, engine.thread_group_mgr = "stand-in", service.ThreadGroupManager()
    # A nested stack is asked for over the bus.
    rpc.EngineClient.call = rpc.EngineClient.cast = lambda _, who, message, **unused: call(context.RequestContext.from_dict(who.to_dict()), message[0], **message[1])
    # Nothing here takes a second.
    scheduler.TaskRunner._sleep = lambda _, wait: wait is None or eventlet.sleep(0.05)


def call(who, method, **arguments):
    try:
        return getattr(engine, method)(who, **arguments)
    except ExpectedException as wrapped:
        raise wrapped.exc_info[1]


def ask(request, method, **arguments):
    user, by_credential = keystone.login(request)
    if by_credential and method == "create_stack":
        raise Refusal(403, "Using method 'application_credential' is not allowed for managing trusts.")
    who = context.RequestContext(username=user, password="unused", user_id=user, project_id="project", roles=["member"], auth_token="heat-" + user,
                                 auth_url=request.host_url + "/identity/v3", auth_token_info=keystone.token_body(request.host_url, user))
    try:
        return call(who, method, **arguments)
    except (exception.ActionInProgress, exception.StackExists) as e:
        raise Refusal(409, str(e))
    except exception.EntityNotFound as e:
        raise Refusal(404, str(e))
    except exception.HeatException as e:
        raise Refusal(400, str(e))


def identity(name, key):
    return {"tenant": "project", "stack_name": name, "stack_id": key, "path": ""}


def shown(stack):
    return {**stack, "id": stack["stack_identity"]["stack_id"], "stack_status": stack["stack_action"] + "_" + stack["stack_status"]}


def definition(request):
    body = request.json
    return {"template": template_format.parse(body["template"]), "params": {}, "files": body["files"],
            "args": {"timeout_mins": body["timeout_mins"], "disable_rollback": body["disable_rollback"], "tags": body["tags"].split(",")}}


def may_conflict(handler):
    @functools.wraps(handler)
    def checked(request, name, key):
        if settings["conflicts"] > 0:
            settings["conflicts"] -= 1
            raise Refusal(409, f"Stack {name} already has an action (UPDATE) in progress.")
        return handler(request, name, key)

    return checked


@route("POST", STACKS)
def create(request):
    made = ask(request, "create_stack", stack_name=request.json["stack_name"], **definition(request))
    return 201, {"stack": {"id": made["stack_id"], "links": []}}


@route("GET", STACKS)
def search(request):
    return {"stacks": [shown(s) for s in ask(request, "list_stacks", filters={k: v for k, v in request.GET.items() if k in ("id", "name")})]}


@route("GET", STACKS + "/([^/]+)")
def look_up(request, name):
    return 302, None, {"Location": f"{request.path_url}/{ask(request, 'identify_stack', stack_name=name)['stack_id']}"}


@route("GET", STACK)
def show(request, name, key):
    return {"stack": shown(ask(request, "show_stack", stack_identity=identity(name, key))[0])}


@route("PUT", STACK)
@may_conflict
def update(request, name, key):
    ask(request, "update_stack", stack_identity=identity(name, key), **definition(request))
    return 202, None


@route("DELETE", STACK)
@may_conflict
def delete(request, name, key):
    ask(request, "delete_stack", stack_identity=identity(name, key))
    return 204, None


@route("GET", STACK + "/template")
def template(request, name, key):
    return ask(request, "get_template", stack_identity=identity(name, key))


def with_status(thing):
    return {**thing, "resource_status": thing["resource_action"] + "_" + thing["resource_status"]}


@route("GET", STACK + "/resources")
def resources(request, name, key):
    found = ask(request, "list_stack_resources", stack_identity=identity(name, key), nested_depth=int(request.GET.get("nested_depth", 0)))
    return {"resources": [with_status(r) for r in found]}


@route("GET", STACK + "/events")
def events(request, name, key):
    found = ask(request, "list_events", stack_identity=identity(name, key), marker=request.GET.get("marker"),
                limit=int(request.GET.get("limit", 50)), sort_dir=request.GET.get("sort_dir"))
    return {"events": [{**with_status(e), "id": e["event_identity"]["path"].split("/")[-1]} for e in found]}
