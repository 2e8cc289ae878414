"""Identity API v3."""

import uuid

from state import add, now, settings, things
from web import Refusal, route

# A token expires by use and not by the clock, so that every longer run meets that.
USES = 25
ROLES = ("member", "dns_admin")
tokens = {}
# logins has each token's user, and whether it came from an application credential.
logins = {}


def token_body(url, user):
    paths = {"identity": "/identity/v3", "orchestration": "/heat/v1/project", "compute": "/nova/v2.1", "network": "/neutron",
             "image": "/glance", "volumev3": "/cinder/v3/project"}
    if settings["octavia"]:
        paths["load-balancer"] = "/octavia"
    catalog = [{"id": kind, "type": kind, "name": kind,
                "endpoints": [{"id": kind, "interface": "public", "region": "One", "region_id": "One", "url": url + path}]}
               for kind, path in paths.items()]
    domain = {"id": "default", "name": "Default"}
    return {"token": {"methods": ["password"], "issued_at": now(), "expires_at": now(86400), "catalog": catalog,
                      "roles": [{"id": role, "name": role} for role in ROLES], "user": {"id": user, "name": user, "domain": domain},
                      "project": {"id": "project", "name": "demo", "domain": domain}}}


@route("POST", "/identity/v3/auth/tokens")
def log_in(request):
    auth = request.json["auth"]
    user = auth["identity"].get("password", {}).get("user", {})
    project = auth.get("scope", {}).get("project", {})
    by_password = user.get("name") in ("demo", "colleague") and user.get("password") == "pass#word" and "domain" in user and (
        project.get("id") == "project" or project.get("name") == "demo" and "domain" in project)
    # Keystone refuses a scope beside an application credential.
    by_credential = auth["identity"].get("application_credential") == {"id": "app", "secret": "app-secret"} and not auth.get("scope")
    if not by_password and not by_credential:
        raise Refusal(401, "The request you have made requires authentication.")
    token = uuid.uuid4().hex
    tokens[token], logins[token] = USES, (user.get("name", "demo"), by_credential)
    body = token_body(request.host_url, logins[token][0])
    if by_credential:
        body["token"]["application_credential"] = {"id": "app", "restricted": True}
    return 201, body, {"X-Subject-Token": token}


def login(request):
    """Heat calls the other services with a token heat-USER."""
    token = request.headers["X-Auth-Token"]
    return logins.get(token) or (token.removeprefix("heat-"), False)


CREDENTIALS = "/identity/v3/users/([^/]+)/application_credentials"


def own(request, user):
    if login(request)[0] != user:
        raise Refusal(403, "You are not authorized to perform the requested action.")
    return [c for c in things["application_credentials"].values() if c["user_id"] == user]


@route("GET", CREDENTIALS)
def credentials(request, user):
    return {"application_credentials": [c for c in own(request, user) if request.GET.get("name", c["name"]) == c["name"]]}


@route("POST", CREDENTIALS)
def issue(request, user):
    asked = request.json["application_credential"]
    if any(c["name"] == asked["name"] for c in own(request, user)):
        raise Refusal(409, "Conflict occurred attempting to store application_credential.")
    asked["roles"] = asked.get("roles") or [{"name": role} for role in ROLES]
    if any(role["name"] not in ROLES for role in asked["roles"]):
        raise Refusal(400, "Could not find role assignment.")
    return 201, {"application_credential": add("application_credentials", user_id=user, **asked)}


@route("DELETE", CREDENTIALS + "/([^/]+)")
def withdraw(request, user, key):
    own(request, user)
    del things["application_credentials"][key]
    return 204, None


def admit(token):
    if token and token.startswith("heat"):
        return
    if tokens.get(token, 0) <= 0:
        raise Refusal(401, "The request you have made requires authentication.")
    tokens[token] -= 1
