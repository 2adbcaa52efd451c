"""A made-up shop's help desk: `python3 service.py PORT`, then POST {"question": ...} to /ask."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import desk


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["question"]
        try:
            status, body = 200, {"answer": desk.answer(question)}
        except Exception as error:
            status, body = 500, {"error": repr(error)}
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
