"""Moto on a loopback port, carrying out each call once however often its client sends it.

The AWS SDK for Go can lose an answer that it was sent, and then repeats the call. A repeated deletion fails.
"""

import gc
import os
import sys
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple
from werkzeug.test import run_wsgi_app

# Loading a service makes many objects and little garbage. Collecting as often as usual would double its time.
gc.set_threshold(500_000)
os.environ["MOTO_PORT"] = sys.argv[1]
moto = DomainDispatcherApplication(create_backend_app)
# By the ID that an SDK gives to all attempts at one call.
successes: dict[str, tuple[str, list[tuple[str, str]], bytes]] = {}


def answer(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    call = request.get("HTTP_AMZ_SDK_INVOCATION_ID")
    if call in successes:
        print(f"answered again: {call}", file=sys.stderr)
        status, headers, body = successes[call]
    else:
        parts, status, all_headers = run_wsgi_app(moto, request, buffered=True)
        headers, body = all_headers.to_wsgi_list(), b"".join(parts)
        if call and status.startswith("2"):
            successes[call] = (status, headers, body)
    start_response(status, headers)
    return [body]


run_simple("127.0.0.1", int(sys.argv[1]), answer, threaded=True)
