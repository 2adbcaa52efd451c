"""A proxy on loopback that adds TLS, as one in front of a team's server does."""

import contextlib
import http.client
import http.server
import ssl
import subprocess
import threading
from urllib.parse import urlsplit


class _Forwarder(http.server.BaseHTTPRequestHandler):
    def forward(self):
        """Like many proxies, it puts the server's own address in the header Host."""
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        with contextlib.closing(http.client.HTTPConnection(urlsplit(self.server.leads_to).netloc)) as server:
            server.request(self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)), headers)
            reply = server.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())

    do_GET = do_POST = forward


@contextlib.contextmanager
def tls_proxy(folder):
    """It has a `url`. Set `leads_to` to the server's."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Forwarder) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
        proxy.url = f"https://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
