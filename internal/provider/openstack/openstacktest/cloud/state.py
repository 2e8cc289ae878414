"""All that exists in the cloud, and what a test has asked to go wrong."""

import collections
import datetime
import uuid

things = collections.defaultdict(dict)
# disturbed lists each call that would interrupt a server.
disturbed = []
settings = {
    "octavia": True,
    # The first is the default.
    "balancerProviders": ["amphora", "ovn"],
    # A quota for a kind of thing, such as "servers" or "floatingips".
    "quotas": {},
    # How many of the next stack changes get a 409.
    "conflicts": 0,
    # The address of the port with each name, where it is not to be the first free one.
    "addresses": {},
    "consoles": {},
    "providerRange": "198.18.200.0/24",
}


def add(kind, **fields):
    thing = {"id": str(uuid.uuid4()), "project_id": "project", "tenant_id": "project", **fields}
    things[kind][thing["id"]] = thing
    return thing


def over_quota(kind):
    return len(things[kind]) >= settings["quotas"].get(kind, 1000)


def now(ahead=0):
    return (datetime.datetime.utcnow() + datetime.timedelta(seconds=ahead)).strftime("%Y-%m-%dT%H:%M:%SZ")
