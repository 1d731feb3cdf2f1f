"""A mock of PrimeNet on loopback, with as much of its protocol as AutoPrimeNet uses for owl."""

import email
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Server(ThreadingHTTPServer):
    """Answers on a free port of 127.0.0.1 within its `with` block. While `is_down`, every answer is a 503."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.is_down = False
        self.refused_requests = 0
        self.paths = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def answer(self, path, query, headers, body):
        raise NotImplementedError

    def handle_error(self, request, address):
        """Say nothing of a client that was killed in the middle of a request."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.add(url.path)
        if self.server.is_down:
            self.server.refused_requests += 1
            status, content = 503, b""
        else:
            status, content = 200, self.server.answer(url.path, dict(parse_qsl(url.query)), self.headers, body)
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Inbox(Server):
    """Takes the notifications of apprise's json:// form."""

    def __init__(self):
        super().__init__()
        self.url = f"json://alice:SECRET1@{self.address}/SECRET2"
        self.titles, self.messages = [], []

    def answer(self, path, query, headers, body):
        fields = json.loads(body)
        self.titles.append(fields["title"])
        self.messages.append(fields["message"])
        return b""

    def has(self, words):
        return any(words in message for message in self.messages)


class PrimeNet(Server):
    def __init__(self):
        super().__init__()
        self.work, self.certs = [], []  # the assignments to hand out
        self.start_values = {}  # of the Certs, by their IDs
        self.known_user = None  # if set, the user that every computer is given
        self.result_error = 0
        self.registrations, self.options, self.results, self.proofs = [], [], [], {}

    def add_prp(self, aid, p, bits=99, tests_saved=0):
        self.work.append({"k": aid, "w": 150, "A": 1, "b": 2, "n": p, "c": -1, "sf": bits, "saved": tests_saved})

    def add_cert(self, aid, p, start, squarings):
        self.certs.append({"k": aid, "w": 200, "A": 1, "b": 2, "n": p, "c": -1, "ns": squarings})
        self.start_values[aid] = start

    def answer(self, path, query, headers, body):
        if path == "/v5server/":
            fields = {"pnErrorResult": 0, "pnErrorDetail": "SUCCESS"} | self._transact(query)
            return "".join(f"{name}={value}\n" for name, value in fields.items()).encode() + b"==END==\n"
        if path == "/proof_get_data/":
            return _md5(start := self.start_values[query["aid"]]).encode() + start
        if path == "/proof_upload/":
            if not any(result.get("proof", {}).get("md5") == query["FileMD5"] for result in self.results):
                return json.dumps({"error_status": 401}).encode()
            where = {"URLToUse": f"http://{self.address}/proof_data/", "need": {"0": int(query["FileSize"]) - 1}}
            return json.dumps(where).encode()
        if path == "/proof_data/":
            form = email.message_from_bytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body)
            self.proofs[query["FileMD5"]] = form.get_payload(0).get_payload(decode=True)
            return json.dumps({"FileUploaded": True}).encode()
        return b"{}"

    def _transact(self, query):
        match query["t"]:
            case "uc":
                self.registrations.append(query)
                user = self.known_user or query["u"]
                return {"g": query["g"], "u": user, "un": user, "cn": query["cn"], "od": 0}
            case "po":
                self.options.append(query)
            case "ga" if queue := self.certs if "cert" in query else self.work:
                return queue.pop(0)
            case "ga" | "ra":
                return {"pnErrorResult": 40, "pnErrorDetail": "No assignment available"}
            case "ar" if self.result_error:
                return {"pnErrorResult": self.result_error, "pnErrorDetail": "Not this one"}
            case "ar":
                self.results.append(json.loads(query["m"]))
                return {"pnErrorDetail": "CPU credit is 0.0001 GHz-days."}
        return {}


def _md5(data):
    return hashlib.md5(data).hexdigest()
