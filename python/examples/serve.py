"""A small HTTP service that tags text, with nothing but the standard library.

    python python/examples/serve.py news.model --port 8000
    curl localhost:8000/tag --data '{"text": "Ada left Oslo."}'

POST /tag takes `text`, or a list as `texts`, and any of `min_score`, `recall`, `nbest`, `labels`
and `leak_rate`. POST /mask takes the same, and gives only the masked `text` of each.
GET /health describes the model. There is no authentication, so put a proxy in front of it before
you open it to others with --host.
"""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from bilstm_crf import Tagged, Tagger

MAX_BODY_BYTES = 10_000_000
OPTIONS = ("min_score", "recall", "nbest", "labels", "leak_rate")
PATHS = "the paths are GET /health, POST /tag and POST /mask"
CONTENT_BY_PATH: dict[str, Callable[[Tagged], Any]] = {
    "/tag": Tagged.to_dict,
    "/mask": lambda result: {"text": result.masked()},
}


def answer(tagger: Tagger, request: Any, content_of: Callable[[Tagged], Any]) -> Any:
    """Raises `ValueError` or `TypeError` if the request is at fault."""
    if not isinstance(request, dict):
        raise TypeError('expected an object, such as {"text": "..."}')
    options = {name: request.pop(name) for name in OPTIONS if name in request}
    if request.keys() == {"text"} and isinstance(request["text"], str):
        return content_of(tagger.tag(request["text"], **options))
    if request.keys() == {"texts"} and isinstance(request["texts"], list):
        return [content_of(result) for result in tagger.tag(request["texts"], **options)]
    raise ValueError(f"expected a string as text or a list as texts, and any of {OPTIONS}")


class Handler(BaseHTTPRequestHandler):
    """Each request has a thread of its own. They share the tagger, which releases the GIL."""

    timeout = 30

    def __init__(self, tagger: Tagger, *arguments: Any) -> None:
        self.tagger = tagger
        super().__init__(*arguments)

    def do_GET(self) -> None:
        if self.path == "/health":
            self.reply(HTTPStatus.OK, {"task": self.tagger.task, "types": self.tagger.types})
        else:
            self.refuse(HTTPStatus.NOT_FOUND, PATHS)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path not in CONTENT_BY_PATH:
            self.refuse(HTTPStatus.NOT_FOUND, PATHS)
        elif not length.isdecimal():
            self.refuse(HTTPStatus.LENGTH_REQUIRED, "a request needs a Content-Length")
        elif float(length) > MAX_BODY_BYTES:
            self.refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the limit is {MAX_BODY_BYTES} bytes")
        else:
            self.tag(self.rfile.read(int(length)))

    def tag(self, body: bytes) -> None:
        try:
            content = answer(self.tagger, json.loads(body), CONTENT_BY_PATH[self.path])
        except (ValueError, TypeError, RecursionError) as error:
            self.refuse(HTTPStatus.BAD_REQUEST, str(error))
        else:
            self.reply(HTTPStatus.OK, content)

    def refuse(self, status: HTTPStatus, message: str) -> None:
        self.reply(status, {"error": message})

    def reply(self, status: HTTPStatus, content: Any) -> None:
        # Half of a surrogate pair goes back as the escape that it came as.
        body = json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace")
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # The default of 5 drops connections that come in a burst.


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one")
    options = parser.parse_args()

    handler = partial(Handler, Tagger.load(options.model))
    with Server((options.host, options.port), handler) as server, suppress(KeyboardInterrupt):
        print(f"listening on http://{options.host}:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
