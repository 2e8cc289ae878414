"""Identity API v3."""

import uuid

from state import now, settings
from web import Refusal, route

# A token expires by use and not by the clock, so that every longer run meets that.
USES = 25
tokens = {}


def token_body(url):
    paths = {"identity": "/identity/v3", "orchestration": "/heat/v1/project", "compute": "/nova/v2.1", "network": "/neutron",
             "image": "/glance", "volumev3": "/cinder/v3/project"}
    if settings["octavia"]:
        paths["load-balancer"] = "/octavia"
    catalog = [{"id": kind, "type": kind, "name": kind,
                "endpoints": [{"id": kind, "interface": "public", "region": "One", "region_id": "One", "url": url + path}]}
               for kind, path in paths.items()]
    domain = {"id": "default", "name": "Default"}
    return {"token": {"methods": ["password"], "issued_at": now(), "expires_at": now(86400), "catalog": catalog,
                      "roles": [{"id": "member", "name": "member"}], "user": {"id": "user", "name": "demo", "domain": domain},
                      "project": {"id": "project", "name": "demo", "domain": domain}}}


@route("POST", "/identity/v3/auth/tokens")
def log_in(request):
    auth = request.json["auth"]
    user = auth["identity"].get("password", {}).get("user", {})
    project = auth.get("scope", {}).get("project", {})
    by_password = user.get("name") == "demo" and user.get("password") == "pass#word" and "domain" in user and (
        project.get("id") == "project" or project.get("name") == "demo" and "domain" in project)
    # Keystone refuses a scope beside an application credential.
    by_credential = auth["identity"].get("application_credential") == {"id": "app", "secret": "app-secret"} and not auth.get("scope")
    if not by_password and not by_credential:
        raise Refusal(401, "The request you have made requires authentication.")
    token = uuid.uuid4().hex
    tokens[token] = USES
    return 201, token_body(request.host_url), {"X-Subject-Token": token}


def admit(token):
    if token == "heat":
        return
    if tokens.get(token, 0) <= 0:
        raise Refusal(401, "The request you have made requires authentication.")
    tokens[token] -= 1
