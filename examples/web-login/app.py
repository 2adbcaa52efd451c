"""A to-do list behind a login, in the standard library alone: `python app.py PORT`."""

import html
import secrets
import sys
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

ACCOUNTS = {"demo": "open sesame"}
SESSIONS = {}

PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>To do</title>
<style>body {{ font: 18px system-ui; max-width: 30em; margin: 3em auto }}
label {{ display: block; margin: .5em 0 }}</style>
{}</html>"""
LOGIN = """<h1>Sign in</h1><p role="alert">{}</p>
<form method="post" action="/login">
  <label>Name <input name="name"></label>
  <label>Password <input name="password" type="password"></label>
  <button>Sign in</button>
</form>"""
TASKS = """<h1>Tasks of {}</h1>
<form><label>New task <input name="task"></label><button>Add</button></form>
<ul></ul><p data-testid="left">0 left</p>
<script>
  const form = document.forms[0], list = document.querySelector("ul");
  const count = () => {{
    const left = list.querySelectorAll("input:not(:checked)").length;
    document.querySelector("[data-testid=left]").textContent = `${{left}} left`;
  }};
  list.onchange = count;
  form.onsubmit = (event) => {{
    event.preventDefault();
    if (!form.task.value.trim()) return;
    const label = list.appendChild(document.createElement("li")).appendChild(document.createElement("label"));
    label.append(Object.assign(document.createElement("input"), {{type: "checkbox"}}), form.task.value.trim());
    form.reset();
    count();
  }};
</script>"""


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        session = SimpleCookie(self.headers.get("Cookie", "")).get("session")
        name = session and SESSIONS.get(session.value)
        if self.path == "/login":
            self.answer(200, LOGIN.format(""))
        elif name:
            self.answer(200, TASKS.format(html.escape(name)))
        else:
            self.answer(303, "", {"Location": "/login"})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        name, password = (form.get(field, [""])[0] for field in ("name", "password"))
        if ACCOUNTS.get(name) != password:
            self.answer(200, LOGIN.format("Wrong name or password"))
            return
        SESSIONS[session := secrets.token_urlsafe()] = name
        self.answer(303, "", {"Location": "/", "Set-Cookie": f"session={session}; HttpOnly; SameSite=Lax"})

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for header in {"Content-Type": "text/html; charset=utf-8", **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(PAGE.format(body).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Site).serve_forever()
