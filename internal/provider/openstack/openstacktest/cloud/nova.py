"""Compute API v2.1, and the little of Glance and Cinder that a server needs."""

import base64
import re

import keystone
from state import add, disturbed, now, over_quota, settings, things
from web import Refusal, listed, page, route

NOVA = "/nova/v2.1"


def seed():
    for name in ("m1.tiny", "m1.small", "m1.medium", "m1.large", "no-host-has-this"):
        add("flavors", name=name, ram=4096, disk=20, vcpus=2)
    add("flavors", name="diskless", ram=4096, disk=0, vcpus=2)
    for name in ("cirros", "rocky-9", "ubuntu-24.04", "debian-12", "debian-13"):
        upload(None, name)


@route("POST", "/control/images/([^/]+)")
def upload(request, name):
    """Uploads an image again under its name, and hides the old one, as a site's nightly build does."""
    for image in things["images"].values():
        image["os_hidden"] = image["os_hidden"] or image["name"] == name
    return add("images", name=name, status="active", min_ram=0, min_disk=0, os_hidden=False)


def find(kind, key):
    if key not in things[kind]:
        raise Refusal(404, f"{kind[:-1].capitalize()} {key} could not be found.", "itemNotFound")
    return things[kind][key]


@route("GET", "/glance/v2/schemas/image")
def schema(request):
    return {"name": "image", "properties": {}, "additionalProperties": True}


@route("GET", "/glance/v2/images")
def images(request):
    some, following = page(request, [i for i in things["images"].values() if not i["os_hidden"] and request.GET.get("name", i["name"]) == i["name"]])
    return {"images": some, **({"next": following.split("/glance")[1]} if following else {})}


@route("GET", "/glance/v2/images/([^/]+)")
def image(request, key):
    return find("images", key)


@route("GET", NOVA + "/(flavors|servers)(?:/detail)?")
@route("GET", "/cinder/v3/project/(volumes)")
def search(request, kind):
    return listed(request, kind, [t for t in things[kind].values() if re.search(request.GET.get("name", ""), t["name"])])


@route("GET", NOVA + "/(flavors|servers)/([^/]+)")
@route("GET", "/cinder/v3/project/(volumes)/([^/]+)")
def show(request, kind, key):
    return {kind[:-1]: find(kind, key)}


@route("GET", NOVA + "/limits")
def limits(request):
    servers = len(things["servers"])
    absolute = {"maxServerMeta": 128, "maxTotalInstances": settings["quotas"].get("servers", -1), "totalInstancesUsed": servers,
                "maxTotalCores": 20, "totalCoresUsed": 2 * servers, "maxTotalRAMSize": -1}
    return {"limits": {"rate": [], "absolute": absolute}}


@route("GET", "/cinder/v3/project/limits")
def volume_limits(request):
    return {"limits": {"rate": [], "absolute": {"maxTotalVolumes": 10, "totalVolumesUsed": len(things["volumes"]), "maxTotalVolumeGigabytes": 1000}}}


@route("GET", "/(nova|cinder)/v[\\d.]+(?:/project)?/os-availability-zone")
def zones(request, service):
    """Zone c has no block storage of its own."""
    names = ["nova", "a", "b"] + ["c"] * (service == "nova")
    return {"availabilityZoneInfo": [{"zoneName": name, "zoneState": {"available": True}} for name in names]}


@route("POST", NOVA + "/os-keypairs")
def create_key_pair(request):
    pair = request.json["keypair"]
    if pair["name"] in things["keypairs"]:
        raise Refusal(409, "Key pair already exists.", "conflictingRequest")
    return {"keypair": add("keypairs", id=pair["name"], user_id=keystone.login(request)[0], **pair)}


@route("POST", NOVA + "/os-server-groups")
def create_group(request):
    return {"server_group": add("server_groups", **request.json["server_group"])}


@route("GET", NOVA + "/os-(keypairs|server-groups)/([^/]+)")
def show_other(request, kind, key):
    if kind == "keypairs" and find(kind, key)["user_id"] != keystone.login(request)[0]:
        raise Refusal(404, f"Keypair {key} not found for this user.", "itemNotFound")
    return show(request, kind.replace("-", "_"), key)


@route("POST", "/cinder/v3/project/volumes")
def create_volume(request):
    if request.json["volume"].get("availability_zone") == "c":
        raise Refusal(400, "Availability zone 'c' is invalid.", "badRequest")
    return 202, {"volume": add("volumes", **{**request.json["volume"], "status": "available", "attachments": []})}


@route("DELETE", NOVA + "/os-(keypairs|server-groups)/([^/]+)")
@route("DELETE", "/cinder/v3/project/(volumes)/([^/]+)")
def delete(request, kind, key):
    kind = kind.replace("-", "_")
    if find(kind, key).get("status") == "in-use":
        raise Refusal(400, "Volume status must be available.", "badRequest")
    del things[kind][key]
    return 202, None


@route("POST", NOVA + "/servers")
def boot(request):
    asked = request.json["server"]
    if over_quota("servers"):
        raise Refusal(403, "Quota exceeded for instances: Requested 1, but already used all.", "forbidden")
    volumes = [find("volumes", m["uuid"]) for m in asked.get("block_device_mapping_v2", []) if m["source_type"] == "volume"]
    flavor, image = find("flavors", asked["flavorRef"]), find("images", asked["imageRef"] or volumes[0]["imageRef"])
    if asked["imageRef"] and flavor["disk"] == 0:
        raise Refusal(403, "Only volume-backed servers are allowed for flavors with zero disk.", "forbidden")
    # This cloud's cross_az_attach is off where Cinder has the zone.
    zone = asked.get("availability_zone")
    if zone in ("a", "b") and any(v.get("availability_zone") != zone for v in volumes):
        raise Refusal(400, "Invalid volume: Instance and volume are not in the same availability_zone.", "badRequest")
    server = add("servers", name=asked["name"], status="ACTIVE", created=now(), updated=now(), addresses={}, metadata=asked.get("metadata", {}),
                 flavor={"id": flavor["id"]}, image={"id": image["id"]}, key_name=asked.get("key_name"), hints=request.json.get("os:scheduler_hints"),
                 cloud_config=base64.b64decode(asked["user_data"]).decode(), config_drive=str(asked.get("config_drive", "")),
                 **{"OS-EXT-AZ:availability_zone": asked.get("availability_zone", "nova"), "os-extended-volumes:volumes_attached": [{"id": v["id"]} for v in volumes]})
    if flavor["name"] == "no-host-has-this":
        server.update(status="ERROR", fault={"code": 500, "created": now(), "message": "No valid host was found. There are not enough hosts available."})
        return 202, {"server": server}
    for network in asked["networks"]:
        find("ports", network["port"])["device_id"] = server["id"]
    for volume in volumes:
        volume["status"] = "in-use"
    return 202, {"server": server}


@route("DELETE", NOVA + "/servers/([^/]+)")
def destroy(request, key):
    server = find("servers", key)
    disturbed.append("delete " + server["name"])
    for port in things["ports"].values():
        port["device_id"] = port["device_id"].replace(key, "")
    for volume in server["os-extended-volumes:volumes_attached"]:
        things["volumes"][volume["id"]]["status"] = "available"
    del things["servers"][key]
    return 204, None


@route("POST", NOVA + "/servers/([^/]+)/action")
def act(request, key):
    server, (action,) = find("servers", key), request.json
    if action == "os-getConsoleOutput":
        return {"output": settings["consoles"].get(key, "")}
    if action != "os-start":
        disturbed.append(f"{action} {server['name']}")
    server["status"] = {"os-stop": "SHUTOFF", "resize": "VERIFY_RESIZE"}.get(action, "ACTIVE")
    return 202, {"server": server} if action == "rebuild" else None


@route("GET", NOVA + "/servers/([^/]+)/os-interface")
def interfaces(request, key):
    return {"interfaceAttachments": [{**p, "port_id": p["id"], "net_id": p["network_id"]} for p in things["ports"].values() if p["device_id"] == key]}


@route("DELETE", NOVA + "/servers/([^/]+)/os-interface/([^/]+)")
def detach(request, key, port):
    disturbed.append("detach " + find("servers", key)["name"])
    find("ports", port)["device_id"] = ""
    return 202, None
