"""Making a network database."""

from mmdb_writer import MMDBWriter
from netaddr import IPSet

CLOUD, PROVIDER = "AS64496 Example Hosting", "AS64497 Example Telecom"
OWNERS = {"203.0.0.0/16": CLOUD, "192.0.0.0/16": PROVIDER}


def database(folder, owners=OWNERS):
    """Gives the setting that names it."""
    writer = MMDBWriter(ip_version=4, database_type="DBIP-ASN-Lite (compat=GeoLite2-ASN)")
    for network, owner in owners.items():
        number, _, name = owner.removeprefix("AS").partition(" ")
        record = {"autonomous_system_number": int(number), "autonomous_system_organization": name}
        writer.insert_network(IPSet([network]), record)
    writer.to_db_file(str(folder / "asn.mmdb"))
    return f"networks.database={folder / 'asn.mmdb'}"
