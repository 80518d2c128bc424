"""Chooses the port of each outside program."""

import errno
import socket

from rlmonitor.schema.errors import BadInput, Conflict
from rlmonitor.stack.programs import Program

_SPARE_OFFSETS = range(20_000, 23_000, 100)  # above Ray's worker ports, and below those that the system hands out


def reserve_port(program: Program, host: str, wanted: int | None) -> socket.socket:
    """Returns a UDP socket on the port's number, to be held for as long as the port is needed.

    The program opens the TCP port itself, a little later and after each restart. In between, the UDP socket
    keeps the `up` of another home from choosing the same one.
    """
    setting = f"`stack.{program.name}.port`"
    for port in [wanted] if wanted else [program.usual_port + offset for offset in (0, *_SPARE_OFFSETS)]:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            try_port(host, port)
            return claim
        except OSError as error:
            claim.close()
            if error.errno != errno.EADDRINUSE:
                raise BadInput(
                    f"{program.title} can't listen on port {port} ({error.strerror}): set {setting}"
                ) from error
    raise Conflict(f"port {port} is already in use: choose another for {program.title} with {setting}")


def try_port(host: str, port: int) -> None:
    """Raises OSError unless a server could listen there."""
    socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
