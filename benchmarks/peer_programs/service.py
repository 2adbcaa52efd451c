"""The HTTP target of the peers benchmark. It prints its address."""

import socket

from aiohttp import web


async def ask(request):
    return web.json_response({"answer": (await request.json())["q"].upper()})


app = web.Application()
app.router.add_post("/ask", ask)
listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/ask", flush=True)
web.run_app(app, sock=listener, print=None, access_log=None)
