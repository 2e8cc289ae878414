"""Networking API v2.0, and Octavia's v2, which has the same form."""

import ipaddress
import json

from state import add, now, over_quota, settings, things
from web import Refusal, listed, route

KIND = "/(?:neutron|octavia)/v2(?:\\.0)?/(?:lbaas/)?(?:pools/[^/]+/(?=members))?([a-z-]+)"


def refuse(status, message):
    raise Refusal(status, message, "NeutronError")


def seed():
    for name, cidr in (("public", "198.19.200.0/24"), ("site", settings["providerRange"])):
        network = add("networks", name=name, status="ACTIVE", subnets=[], **{"router:external": name == "public"})
        network["subnets"].append(add("subnets", name=name, network_id=network["id"], cidr=cidr, ip_version=4, created_at=now())["id"])


def find(kind, key):
    kind = kind.replace("-", "_")
    return things[kind].get(key) or refuse(404, f"{kind} {key} could not be found.")


def allocate(network, name=None):
    subnet = next(s for s in things["subnets"].values() if s["network_id"] == network)
    taken = json.dumps([things["ports"], things["floatingips"]])
    free = (str(a) for i, a in enumerate(ipaddress.ip_network(subnet["cidr"]).hosts()) if i > 100 and f'"{a}"' not in taken)
    return {"subnet_id": subnet["id"], "ip_address": settings["addresses"].get(name) or next(free)}


def new_port(port):
    find("networks", port["network_id"])
    for group in port.get("security_groups", []):
        find("security_groups", group)
    return {"device_id": "", "mac_address": "fa:16:3e:00:00:01", **port, "fixed_ips": [allocate(port["network_id"], port.get("name"))]}


def new_floating_ip(ip):
    port = find("ports", ip["port_id"])
    if not any(port["fixed_ips"][0]["subnet_id"] in router["subnets"] for router in things["routers"].values()):
        refuse(404, "External network is not reachable from the port's subnet.")
    return {**ip, "floating_ip_address": allocate(ip["floating_network_id"])["ip_address"], "fixed_ip_address": port["fixed_ips"][0]["ip_address"]}


def new_rule(rule):
    for key in ("port_range_min", "port_range_max"):
        rule[key] = rule.get(key) and int(rule[key])
    if rule.get("remote_ip_prefix") and (":" in rule["remote_ip_prefix"]) != (rule["ethertype"] == "IPv6"):
        refuse(400, "Conflicting value ethertype for CIDR.")
    said = lambda r: [r.get(k) for k in ("security_group_id", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_group_id", "remote_ip_prefix")]
    if said(rule) in map(said, things["security_group_rules"].values()):
        refuse(409, "Security group rule already exists.")
    return rule


def new_balancer(balancer):
    balancer.setdefault("provider", settings["balancerProviders"][0])
    port = add("ports", **new_port({"name": "octavia-lb", "network_id": find("subnets", balancer["vip_subnet_id"])["network_id"]}))
    return {**balancer, "vip_port_id": port["id"], "vip_address": port["fixed_ips"][0]["ip_address"]}


def on_ovn(key, refused):
    """Returns a maker that refuses what Octavia's OVN provider lacks."""

    def make(thing):
        if any(b["provider"] == "ovn" for b in things["loadbalancers"].values()) and refused(thing.get(key)):
            refuse(501, f"Provider 'ovn' does not support a requested option: {key}")
        return thing

    return make


MAKERS = {"listeners": on_ovn("allowed_cidrs", bool), "pools": on_ovn("lb_algorithm", "SOURCE_IP_PORT".__ne__),
          "healthmonitors": on_ovn("type", "TCP".__ne__), "ports": new_port, "floatingips": new_floating_ip, "security_group_rules": new_rule, "loadbalancers": new_balancer,
          "routers": lambda r: {**r, "subnets": []}, "security_groups": lambda g: {**g, "security_group_rules": []}}


@route("GET", "/neutron/v2.0/extensions")
def extensions(request):
    return {"extensions": [{"alias": a} for a in ("router", "security-group", "standard-attr-tag", "port-security")]}


@route("GET", "/octavia/v2(?:\\.0)?/lbaas/providers")
def providers(request):
    return {"providers": [{"name": name} for name in settings["balancerProviders"]]}


@route("GET", "/neutron/v2.0/quotas/project/details")
def quotas(request):
    kinds = ("security_group", "security_group_rule", "network", "router", "port", "floatingip")
    return {"quota": {kind: {"limit": settings["quotas"].get(kind + "s", -1), "used": len(things[kind + "s"]), "reserved": 0} for kind in kinds}}


@route("POST", KIND)
def create(request, kind):
    kind = kind.replace("-", "_")
    if over_quota(kind):
        refuse(409, f"Quota exceeded for resources: ['{kind[:-1]}'].")
    fields = MAKERS.get(kind, dict)(request.json[kind[:-1]])
    return 201, {kind[:-1]: add(kind, status="ACTIVE", provisioning_status="ACTIVE", **{"tags": [], **fields})}


@route("GET", KIND)
def search(request, kind):
    kind = kind.replace("-", "_")
    wanted = {k: v.lower() for k, v in request.GET.items() if k not in ("fields", "marker", "limit")}
    holds = lambda have, value: value in have if isinstance(have, list) else str(have).lower() == value
    return listed(request, kind, [t for t in things[kind].values() if all(holds(t.get(k), v) for k, v in wanted.items())])


@route("GET", KIND + "/([^/]+)")
def show(request, kind, key):
    return {kind.replace("-", "_")[:-1]: find(kind, key)}


@route("PUT", KIND + "/([^/]+)")
def update(request, kind, key):
    find(kind, key).update(request.json[kind.replace("-", "_")[:-1]])
    return show(request, kind, key)


@route("PUT", KIND + "/([^/]+)/tags")
def tag(request, kind, key):
    find(kind, key).update(request.json)
    return request.json


@route("PUT", "/neutron/v2.0/routers/([^/]+)/(add|remove)_router_interface")
def plug(request, key, verb):
    subnets = find("routers", key)["subnets"]
    (subnets.append if verb == "add" else subnets.remove)(request.json["subnet_id"])
    return request.json


@route("DELETE", KIND + "/([^/]+)")
def delete(request, kind, key):
    thing = find(kind, key)
    if kind in ("networks", "subnets", "security-groups") and key in json.dumps(list(things["ports"].values())):
        refuse(409, f"{kind[:-1]} {key} is in use.")
    things["ports"].pop(thing.get("vip_port_id"), None)
    del things[kind.replace("-", "_")][key]
    return 204, None
