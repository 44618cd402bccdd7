#!/usr/bin/env python3
"""Tests the example servers as black boxes, on loopback. Usage: servers.py EXAMPLES_DIRECTORY"""

import concurrent.futures
import contextlib
import hashlib
import http.client
import os
import random
import re
import resource
import signal
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import unittest.mock
from pathlib import Path

EXAMPLES = Path(sys.argv.pop(1))
GET = b"GET /hello.txt HTTP/1.1\r\nHost: x\r\n\r\n"


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


class ServerTest(unittest.TestCase):
    def start_server(self, name, *arguments, trailing=(), expected_status=0):
        command = [EXAMPLES / name, *arguments, "127.0.0.1:0", *trailing]
        self.server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.addCleanup(self.stop_server, self.server, expected_status)
        self.address = self.server.stdout.readline().split()[-1]
        self.port = int(self.address.split(":")[1])

    def stop_server(self, server, expected_status):
        with server:
            server.terminate()
            try:
                self.assertEqual(server.wait(30), expected_status)
            finally:
                server.kill()

    def connect(self):
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        self.addCleanup(connection.close)
        return connection

    def send_request(self, request):
        connection = self.connect()
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection)


class EchoAndProxy(ServerTest):
    def test_proxy_round_trips_one_gibibyte(self):
        self.start_server("echo_server")
        self.start_server("tcp_proxy", self.address)
        connection = self.connect()
        sent, received = hashlib.sha256(), hashlib.sha256()

        def send_blocks():
            random_data = random.randbytes(2 << 20)
            for index in range(1024):
                block = random_data[index * 997:][:1 << 20]
                sent.update(block)
                connection.sendall(block)
            connection.shutdown(socket.SHUT_WR)

        sender = threading.Thread(target=send_blocks)
        sender.start()
        for block in iter(lambda: connection.recv(1 << 20), b""):
            received.update(block)
        sender.join()
        self.assertEqual(received.digest(), sent.digest())

    def test_proxy_keeps_serving_after_connection_refused(self):
        with socket.socket() as non_listening:
            non_listening.bind(("127.0.0.1", 0))
            self.start_server("tcp_proxy", f"127.0.0.1:{non_listening.getsockname()[1]}")
            for _ in range(2):
                with self.assertRaises(ConnectionResetError):
                    self.connect().recv(1)

    def start_proxy(self, expected_status=0):
        self.target = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(self.target.close)
        self.start_server("tcp_proxy", f"127.0.0.1:{self.target.getsockname()[1]}",
                          expected_status=expected_status)

    def connect_through_proxy(self):
        """Returns the client's and the target's end, once data has passed."""
        client = self.connect()
        target, _ = self.target.accept()
        self.addCleanup(target.close)
        target.settimeout(30)
        target.sendall(b"x")
        self.assertEqual(client.recv(1), b"x")
        return client, target

    def test_proxy_forwards_pending_data_before_reset(self):
        self.start_proxy()
        for index in range(40):
            sender, resetter = self.connect_through_proxy()[::1 if index % 2 else -1]
            sender.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    sender.send(bytes(1 << 16))
            sender.settimeout(30)
            resetter.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            resetter.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            last_data = b"no" if index % 4 < 2 else b""
            resetter.sendall(last_data)
            resetter.close()
            if last_data:
                self.assertEqual(sender.recv(10), last_data)
            self.assertRaises(ConnectionResetError, sender.recv, 1)
            sender.close()

    def test_killed_proxy_resets_both_peers(self):
        self.start_proxy(expected_status=-signal.SIGKILL)
        ends = self.connect_through_proxy()
        self.server.kill()
        for end in ends:
            self.assertRaises(ConnectionResetError, end.recv, 1)

    def test_terminated_proxy_resets_incomplete_stream(self):
        self.start_server("echo_server")
        self.start_server("tcp_proxy", self.address)
        connection = self.connect()
        connection.sendall(b"x")
        self.assertEqual(connection.recv(1), b"x")
        self.server.terminate()
        self.assertRaises(ConnectionResetError, connection.recv, 1)
        self.assertEqual(self.server.wait(30), 0)

    def test_invalid_arguments_print_error(self):
        for command in (["echo_server", "127.0.0.1:70000"], ["tcp_proxy", "no port"],
                        ["http_server", "/dev/null"], ["http_server", ".", ":0", "soon"],
                        ["http_server", "--metrics"]):
            result = subprocess.run([EXAMPLES / command[0], *command[1:]], capture_output=True,
                                    timeout=30)
            self.assertGreater(result.returncode, 0)
            self.assertTrue(result.stderr)


class Http(ServerTest):
    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(directory.cleanup)
        cls.root = Path(directory.name) / "root"
        (cls.root / "a directory").mkdir(parents=True)
        (cls.root / "../secret").write_text("secret")
        (cls.root / "hello.txt").write_text("hello")
        (cls.root / "changing").write_text("old")
        (cls.root / "empty").write_text("")
        (cls.root / "a directory/index.html").write_text("<p>index")
        cls.large = random.randbytes(40 << 20)
        (cls.root / "large").write_bytes(cls.large)
        (cls.root / "out").symlink_to("../secret")
        (cls.root / "up").symlink_to(directory.name)
        os.mkfifo(cls.root / "fifo")

    def start_http_server(self, *options, expected_status=0):
        self.start_server("http_server", self.root, trailing=options,
                          expected_status=expected_status)

    def fetch_target(self, target):
        request = b"GET %s HTTP/1.1\r\nHost: x\r\n\r\n" % target.encode()
        head, _, body = self.send_request(request).partition(b"\r\n\r\n")
        return int(head.split()[1]), body

    def run_curl(self, *arguments):
        return subprocess.check_output(["curl", "-sS", "--noproxy", "*", "-m", "60", *arguments])

    def test_curl_fetches_files_and_follows_directory_redirect(self):
        self.start_http_server()
        self.assertEqual(self.run_curl(f"{self.address}/hello.txt?query=1"), b"hello")
        self.assertEqual(self.run_curl("-L", f"{self.address}/a%20directory"), b"<p>index")
        self.assertIn(b"Content-Length: 41943040\r\n", self.run_curl("-I", f"{self.address}/large"))
        self.assertEqual(self.fetch_target("/empty"), (200, b""))
        self.assertEqual(self.fetch_target("http://x/hello.txt"), (200, b"hello"))
        self.start_server("tcp_proxy", self.address)
        self.assertTrue(self.run_curl(f"{self.address}/large") == self.large)

    def test_wrk_reports_no_errors(self):
        self.start_http_server()
        report = subprocess.check_output(
            ["wrk", "-t1", "-c64", "-d1s", f"http://{self.address}/hello.txt"], text=True)
        self.assertRegex(report, r"[1-9]\d* requests in")
        self.assertNotRegex(report, "errors|Non-2xx")

    def test_pipelined_and_fragmented_requests_are_parsed(self):
        self.start_http_server()
        replies = self.send_request((GET + GET.replace(b"GET", b"HEAD")) * 500)
        self.assertEqual((replies.count(b"200 OK"), replies.count(b"hello")), (1000, 500))
        connection = self.connect()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in GET + b"GET /hello.txt HTTP/1.0\r\n\r\n":
            connection.sendall(bytes([byte]))
            time.sleep(0.001)
        self.assertEqual(read_all(connection).count(b"hello"), 2)

    def test_paths_outside_root_return_404(self):
        self.start_http_server()
        for target in ("/../secret", "/%2e%2e/secret", "/a%20directory/..%2f..%2fsecret", "/out",
                       "/up/secret", f"/{self.root.parent}/secret", f"/%2f{self.root}/../secret",
                       "/fifo", "/", "/hello.txt/", "/" + "x" * 1000):
            self.assertEqual(self.fetch_target(target), (404, b"Not Found"), target)

    def test_malformed_and_oversized_requests_are_rejected(self):
        self.start_http_server()
        for expected_status, request in (
            (400, b"nonsense\r\n\r\n"),
            (400, b"GET / HTTP/1.1\r\n\r\n"),
            (400, GET.replace(b"hello", b"%00")),
            (400, GET.replace(b".txt", b"%f")),
            (405, GET.replace(b"GET", b"POST")),
            (413, GET[:-2] + b"Content-Length: 1000000\r\n\r\n"),
            (413, GET[:-2] + b"Transfer-Encoding: chunked\r\n\r\n20000\r\n" + bytes(0x20000)),
            (414, GET.replace(b"hello", b"x" * 3000)),
            (431, GET[:-2] + b"Cookie: " + b"x" * 100_000),
            (505, GET.replace(b"1.1", b"2.0")),
        ):
            status = int(self.send_request(request).split()[1])
            self.assertEqual(status, expected_status, request[:60])

    def test_file_change_invalidates_cache(self):
        self.start_http_server()
        time.sleep(2.1)  # so that the first cache entry is reusable
        for contents in (b"old", b"old", b"new", b"two"):
            if contents != b"old":
                (self.root / "changing").write_bytes(contents)
            self.assertEqual(self.fetch_target("/changing"), (200, contents))

    def test_slow_and_idle_peers_time_out(self):
        self.start_http_server("0.1")
        idle, non_reading, slow_sender = self.connect(), self.connect(), self.connect()
        non_reading.sendall(GET.replace(b"hello.txt", b"large"))
        with self.assertRaises(ConnectionError):
            for byte in GET[:-2] + b"Slow: " + b"x" * 1000:
                slow_sender.sendall(bytes([byte]))
                time.sleep(0.02)
        self.assertEqual(read_all(idle), b"")
        self.assertLess(len(read_all(non_reading)), len(self.large))

    def test_new_connection_is_served_with_15000_idle(self):
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if limit < 15_100:
            self.skipTest("the hard limit on descriptors is too low")
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        self.start_http_server()
        idle = [self.connect() for _ in range(15_000)]
        self.assertEqual(self.run_curl(f"{self.address}/hello.txt"), b"hello")
        for connection in idle:
            connection.sendall(GET)
        self.assertTrue(all(connection.recv(1000).endswith(b"hello") for connection in idle))

    def begin_download(self):
        client = http.client.HTTPConnection(self.address, timeout=30)
        self.addCleanup(client.close)
        client.request("GET", "/large")
        return client.getresponse()

    def test_sigterm_closes_idle_connections_and_finishes_downloads(self):
        self.start_http_server()
        idle = self.connect()
        download = self.begin_download()
        self.server.terminate()
        self.assertEqual(read_all(idle), b"")
        self.assertTrue(download.read() == self.large)
        self.assertEqual(self.server.wait(30), 0)

    def test_second_signal_aborts_graceful_shutdown(self):
        self.start_http_server(expected_status=1)
        idle = self.connect()
        download = self.begin_download()
        self.server.terminate()
        self.assertEqual(read_all(idle), b"")
        self.server.send_signal(signal.SIGINT)
        self.server.wait(5)
        self.assertRaises((http.client.IncompleteRead, ConnectionError), download.read)


class Metrics(ServerTest):
    REQUEST = GET.replace(b"hello.txt", b"metrics")
    SAMPLE = re.compile(r'(weft_[a-z_]+)(?:\{(worker|pool)="(\w+)"(?:,le="([^"]+)")?\})? '
                        r"(\d+(?:\.\d+)?(?:e[-+]\d+)?)")

    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.root = Path(directory.name)
        (self.root / "metrics").write_text("a file")
        (self.root / "hello.txt").write_text("hello")

    def start_with_metrics(self, worker_count):
        with unittest.mock.patch.dict(os.environ, WEFT_WORKERS=str(worker_count)):
            self.start_server("http_server", "--metrics", self.root)

    def parse_exposition(self, text):
        """Accepts a strict subset of the format. Returns {name: {(source, limit): value}}."""
        self.assertTrue(text.startswith("# HELP ") and text.endswith("\n"))
        metrics = {}
        for block in text.split("# HELP ")[1:]:
            help_line, type_line, *lines = block.splitlines()
            family = re.fullmatch(r"(\w+) [A-Z0-9][^\\]*\.", help_line)[1]
            kind = re.fullmatch(f"# TYPE {family} (counter|gauge|histogram)", type_line)[1]
            self.assertEqual(family.endswith("_total"), kind == "counter", family)
            suffixes = ("_bucket", "_sum", "_count") if kind == "histogram" else ("",)
            series = {family + suffix: {} for suffix in suffixes}
            for line in lines:
                self.assertRegex(line, self.SAMPLE)
                name, _, source, limit, value = self.SAMPLE.fullmatch(line).groups()
                self.assertEqual(limit is not None, name.endswith("_bucket"), line)
                self.assertNotIn((source, limit), series[name])
                series[name][source, limit] = float(value)
            self.assertFalse(series.keys() & metrics.keys())
            metrics |= series
        return metrics

    def scrape_metrics(self):
        head, _, body = self.send_request(self.REQUEST).partition(b"\r\n\r\n")
        self.assertIn(b"\r\nContent-Type: text/plain; version=0.0.4", head)
        self.assertIn(b"Content-Length: %d" % len(body), head.split(b"\r\n"))
        return self.parse_exposition(body.decode())

    def test_file_named_metrics_is_served_by_default(self):
        self.start_server("http_server", self.root)
        self.assertTrue(self.send_request(self.REQUEST).endswith(b"\r\n\r\na file"))

    def test_every_worker_and_pool_has_every_series(self):
        for worker_count in (1, 40):  # 40 exceed the connection's output buffer
            self.start_with_metrics(worker_count)
            metrics = self.scrape_metrics()
            self.assertEqual(metrics["weft_regular_workers"], {(None, None): worker_count})
            expected_sources = {"worker": {str(index) for index in range(worker_count)},
                                "pool": {"user", "file", "resolver", "drain"}}
            for name, series in metrics.items():
                self.assertEqual({source for source, _ in series},
                                 expected_sources.get(name.split("_")[1], {None}), name)

    def test_counters_grow_and_gauges_follow_connections(self):
        self.start_with_metrics(2)
        before = self.scrape_metrics()
        for _ in range(50):
            connection = self.connect()
            connection.sendall(GET)
            self.assertTrue(connection.recv(1000).endswith(b"hello"))
        after = self.scrape_metrics()
        for name in (name for name in after if name.endswith(("_total", "_bucket", "_count"))):
            for key, value in after[name].items():
                self.assertGreaterEqual(value, before[name][key], name)
        self.assertEqual(after["weft_spawns_total"][None, None],
                         before["weft_spawns_total"][None, None] + 51)
        self.assertGreater(after["weft_fibers"][None, None], 50)
        self.assertGreaterEqual(sum(after["weft_worker_switches_total"].values()), 25)

    def test_delay_histogram_is_cumulative_and_in_seconds(self):
        self.start_with_metrics(1)
        name = "weft_worker_delay_seconds"
        for _ in range(10):
            subprocess.run(["wrk", "-t1", "-c64", "-d1s", f"http://{self.address}/hello.txt"],
                           check=True, capture_output=True)
            metrics = self.scrape_metrics()
            if count := metrics[f"{name}_count"]["0", None]:
                break
        self.assertGreater(count, 0)
        limits = [float(limit) for _, limit in metrics[f"{name}_bucket"]]
        counts = list(metrics[f"{name}_bucket"].values())
        self.assertEqual(limits, [4 ** index / 1e6 for index in range(11)] + [float("inf")])
        self.assertEqual(counts, sorted(counts))
        self.assertEqual(counts[-1], count)

    def test_metrics_are_pipelined_with_files_and_head_has_no_body(self):
        self.start_with_metrics(2)
        head_request = self.REQUEST.replace(b"GET", b"HEAD")
        replies = self.send_request((self.REQUEST + GET + head_request) * 20)
        self.assertEqual([replies.count(text) for text in
                          (b"200 OK", b"hello", b"# TYPE weft_fibers ")], [60, 20, 20])


class SlowPeers(ServerTest):
    """Each transfer lasts longer than the server's timeout, with pauses that are far shorter."""

    TIMEOUT = 0.5
    REQUEST = b"GET /large HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"

    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(directory.cleanup)
        cls.root = Path(directory.name)
        cls.large = random.randbytes(8 << 20)
        (cls.root / "large").write_bytes(cls.large)
        (cls.root / "medium").write_bytes(cls.large[:1 << 20])
        (cls.root / "hello.txt").write_text("hello")
        subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                       "-subj /CN=localhost -addext subjectAltName=DNS:localhost "
                       "-keyout key.pem -out cert.pem".split(),
                       cwd=cls.root, check=True, capture_output=True)
        cls.tls_options = ("--tls", cls.root / "cert.pem", cls.root / "key.pem")
        cls.context = ssl.create_default_context(cafile=cls.root / "cert.pem")

    def run_on_both_transports(self, *clients):
        """Calls each client with a plaintext connection and with a TLS one, all at once."""
        with concurrent.futures.ThreadPoolExecutor(2 * len(clients)) as pool:
            futures = []
            for tls_options in ((), self.tls_options):
                self.start_server("http_server", *tls_options, self.root,
                                  trailing=[str(self.TIMEOUT)])
                for client in clients:
                    connection = self.connect()
                    if tls_options:
                        connection = self.context.wrap_socket(connection,
                                                              server_hostname="localhost")
                        self.addCleanup(connection.close)
                    futures.append(pool.submit(client, connection))
            for future in futures:
                future.result()

    def read_throttled(self, connection, after_each_read=lambda: None):
        """Returns the body of the reply, of which it reads the start at about 800 KiB/s."""
        reply = b""
        for _ in range(60):
            reply += connection.recv(16 << 10)
            after_each_read()
            time.sleep(0.02)
        return (reply + read_all(connection)).partition(b"\r\n\r\n")[2]

    def download_throttled(self, connection):
        connection.sendall(self.REQUEST)
        self.assertTrue(self.read_throttled(connection) == self.large)

    def download_with_late_input(self, connection):
        """The reply fits in the socket's buffer, so the server is closing when the input comes."""
        connection.sendall(self.REQUEST.replace(b"large", b"medium"))
        late_requests = [GET] * 20
        body = self.read_throttled(
            connection, lambda: late_requests and connection.sendall(late_requests.pop()))
        self.assertTrue(body == self.large[:1 << 20])

    def upload_throttled(self, connection):
        connection.sendall(GET[:-2] + b"Connection: close\r\nContent-Length: 60\r\n\r\n")
        for _ in range(60):
            connection.sendall(b"x")
            time.sleep(0.02)
        self.assertTrue(read_all(connection).endswith(b"hello"))

    def stall_upload(self, connection):
        connection.sendall(GET[:-2] + b"Content-Length: 2\r\n\r\nx")
        self.assertEqual(read_all(connection), b"")

    def stall_download(self, connection):
        """Input does not restart the response's timeout. It only detects the server's close."""
        connection.sendall(self.REQUEST)
        with self.assertRaises((ConnectionError, ssl.SSLEOFError)):
            for _ in range(1000):
                connection.sendall(b"x")
                time.sleep(0.02)

    def test_progressing_peers_do_not_time_out(self):
        self.run_on_both_transports(self.download_throttled, self.download_with_late_input,
                                    self.upload_throttled)

    def test_tls_record_may_arrive_in_delayed_parts(self):
        self.start_server("http_server", *self.tls_options, self.root, trailing=[str(self.TIMEOUT)])
        connection = self.connect()
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = self.context.wrap_bio(incoming, outgoing, server_hostname="localhost")

        def run_until_done(operation):
            while True:
                try:
                    return operation()
                except ssl.SSLWantReadError:
                    connection.sendall(outgoing.read())
                    data = connection.recv(1 << 16)
                    self.assertTrue(data)
                    incoming.write(data)

        run_until_done(tls.do_handshake)
        tls.write(GET[:-2] + b"Content-Length: 6000\r\n\r\n")
        connection.sendall(outgoing.read())
        tls.write(bytes(6000))
        while outgoing.pending:
            connection.sendall(outgoing.read(100))
            time.sleep(0.02)
        self.assertTrue(run_until_done(tls.read).endswith(b"hello"))

    def test_stalled_peers_time_out(self):
        self.run_on_both_transports(self.stall_upload, self.stall_download)


if __name__ == "__main__":
    unittest.main()
