"""A proxy on loopback that ends TLS and shows a server under a path prefix, as nginx or Traefik would."""

import http.client
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.services import installed


@contextmanager
def tls_proxy(folder, upstream, prefix, strips):
    """Gives its URL. One that strips the prefix names it in a header. Its certificate is `folder / "proxy.pem"`."""
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=proxy -days 1"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout proxy.key -out proxy.pem"
    subprocess.run(
        [installed("openssl"), *options.split(), *files.split()], cwd=folder, check=True, capture_output=True
    )

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            if not self.path.startswith(prefix):
                return self.send_error(404, "Outside the prefix")
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            headers |= {"X-Forwarded-Proto": "https", "X-Forwarded-Host": self.headers["Host"]}
            headers |= {"X-Forwarded-Prefix": prefix} if strips else {}
            path = (self.path.removeprefix(prefix) or "/") if strips else self.path
            with closing(http.client.HTTPConnection(upstream.removeprefix("http://"))) as server:
                server.request(self.command, path, self.rfile.read(int(self.headers["Content-Length"] or 0)), headers)
                answer = server.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    if name != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                return self.wfile.write(answer.read())

        do_GET = do_POST = relay

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "proxy.pem", folder / "proxy.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.socket = tls.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
        proxy.handle_error = lambda *request: None  # a browser hangs up once on a certificate that is new to it
        threading.Thread(target=proxy.serve_forever, args=[0.05]).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_port}{prefix}"
        finally:
            proxy.shutdown()
