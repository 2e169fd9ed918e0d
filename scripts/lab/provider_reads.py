"""What a provider's reads cost by themselves, with neither the engine nor driftd: the least that a scan could take.

The plain engine makes one probe through a tap on the provider's socket. Its `ReadResource` requests are then sent
again to that same process, which is running and configured, by a bare gRPC client that decodes no answer.
"""

import json
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from h2.connection import H2Connection
from h2.events import DataReceived, StreamEnded, StreamReset, TrailersReceived
from harness import TOOLS, Lab
from hpack import Decoder
from hyperframe.frame import DataFrame, Frame, HeadersFrame
from measuring import Cost, cpu_seconds

# A constant of the plugin protocol, which tells a provider that it was not started by hand.
MAGIC_COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
# The engine's default `-parallelism`.
AT_ONCE = 10
PREFACE_BYTES, FRAME_HEAD_BYTES = 24, 9
NO_MESSAGE = bytes(5)

Call = tuple[str, bytes]


def calls_in(sent: bytes) -> Iterator[Call]:
    """The path and body of each call that a client made on one HTTP/2 connection."""
    rest, decoder = memoryview(sent)[PREFACE_BYTES:], Decoder()
    paths: dict[int, str] = {}
    bodies: dict[int, bytes] = {}
    while rest:
        frame, length = Frame.parse_frame_header(rest[:FRAME_HEAD_BYTES])
        frame.parse_body(rest[FRAME_HEAD_BYTES : FRAME_HEAD_BYTES + length])
        rest = rest[FRAME_HEAD_BYTES + length :]
        if isinstance(frame, HeadersFrame):
            paths[frame.stream_id], bodies[frame.stream_id] = dict(decoder.decode(frame.data))[":path"], b""
        elif isinstance(frame, DataFrame):
            bodies[frame.stream_id] += frame.data
    return zip(paths.values(), bodies.values(), strict=True)


def connect(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    return connection


def pump(source: socket.socket, sink: socket.socket, copy: bytearray) -> None:
    with suppress(OSError):
        while chunk := source.recv(1 << 16):
            copy += chunk
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)


class ProviderReads:
    """Of the lab's root, which is deployed and has one configuration of the provider `hashicorp/NAME`."""

    def __init__(self, lab: Lab, name: str) -> None:
        (program,) = (TOOLS / "plugins").glob(f"*/hashicorp/{name}/*/*/terraform-provider-*")
        handshake = {"TF_PLUGIN_MAGIC_COOKIE": MAGIC_COOKIE, "PLUGIN_PROTOCOL_VERSIONS": "6,5"}
        # As quiet as driftd keeps it, since formatting trace logs is no part of a read.
        logs = {"TF_LOG_SDK": "off", f"TF_LOG_PROVIDER_{name.upper()}": "warn"}
        environment = lab.env | handshake | logs | {"PLUGIN_UNIX_SOCKET_DIR": str(lab.folder)}
        self.process = subprocess.Popen(
            [program], cwd=lab.root, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        lab.cleanup.callback(self.process.wait)
        lab.cleanup.callback(self.process.kill)
        _, protocol, _, self.socket, *_ = next(iter(self.process.stdout or [])).decode().split("|")
        calls = self.tap_a_probe(lab, f"registry.opentofu.org/hashicorp/{name}", int(protocol))
        self.reads = [call for call in calls if call[0].endswith("/ReadResource")]

        self.wire, self.http = lab.cleanup.enter_context(connect(self.socket)), H2Connection()
        self.http.initiate_connection()
        # A provider blocks if nobody takes what it prints.
        self.send(("/plugin.GRPCStdio/StreamStdio", NO_MESSAGE))

    def tap_a_probe(self, lab: Lab, source: str, protocol: int) -> list[Call]:
        connections: list[bytearray] = []

        def serve(listener: socket.socket) -> None:
            with suppress(OSError):
                while True:
                    engine, provider, sent = listener.accept()[0], connect(self.socket), bytearray()
                    connections.append(sent)
                    for way in ((engine, provider, sent), (provider, engine, bytearray())):
                        threading.Thread(target=pump, args=way, daemon=True).start()

        address = {"Network": "unix", "String": str(lab.folder / "tap")}
        entry = {"Protocol": "grpc", "ProtocolVersion": protocol, "Test": True, "Pid": self.process.pid}
        reattach = f"TF_REATTACH_PROVIDERS={json.dumps({source: entry | {'Addr': address}})}"
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address["String"])
            listener.listen()
            threading.Thread(target=serve, args=[listener], daemon=True).start()
            lab.run("env", reattach, lab.engine, "plan", "-refresh-only", "-lock=false")
            listener.shutdown(socket.SHUT_RDWR)
        return [call for sent in connections for call in calls_in(bytes(sent))]

    def send(self, call: Call) -> None:
        (path, body), stream = call, self.http.get_next_available_stream_id()
        target = [(":method", "POST"), (":scheme", "http"), (":authority", "provider"), (":path", path)]
        self.http.send_headers(stream, [*target, ("content-type", "application/grpc"), ("te", "trailers")])
        self.http.send_data(stream, body, end_stream=True)

    def read_all(self) -> Cost:
        """The CPU is the provider's."""
        cpu, started = cpu_seconds(self.process.pid)[0], time.monotonic()
        waiting, running = deque(self.reads), 0
        while waiting or running:
            while (
                waiting and running < AT_ONCE and len(waiting[0][1]) <= self.http.outbound_flow_control_window
            ):
                self.send(waiting.popleft())
                running += 1
            self.wire.sendall(self.http.data_to_send())
            received = self.wire.recv(1 << 16) or sys.exit("the provider hung up")
            for event in self.http.receive_data(received):
                if isinstance(event, DataReceived):
                    self.http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                refused = isinstance(event, TrailersReceived) and (b"grpc-status", b"0") not in event.headers
                if refused or isinstance(event, StreamReset):
                    sys.exit(f"the provider refused a read: {event}")
                running -= isinstance(event, StreamEnded)
        return Cost(time.monotonic() - started, cpu_seconds(self.process.pid)[0] - cpu)
