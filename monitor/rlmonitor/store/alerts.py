"""A run's alerts, and whether listeners have been told of each one's latest change."""

from sqlite3 import Connection

import msgspec

from rlmonitor.schema.alerts import Alert

_decode = msgspec.msgpack.Decoder(Alert).decode


def read_alerts(database: Connection, *, only_unannounced: bool = False) -> list[Alert]:
    """In the order that they fired."""
    query = "SELECT record FROM alerts WHERE NOT (? AND announced) ORDER BY rowid"
    return [_decode(record) for (record,) in database.execute(query, (only_unannounced,))]


def write_alert(database: Connection, alert: Alert, *, announced: bool) -> None:
    database.execute(
        "INSERT INTO alerts VALUES (:id, :announced, :record) "
        "ON CONFLICT (id) DO UPDATE SET announced = :announced, record = :record",
        {"id": alert.id, "announced": announced, "record": msgspec.msgpack.encode(alert)},
    )
