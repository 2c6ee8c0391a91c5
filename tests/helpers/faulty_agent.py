"""A server on loopback with one of the faults that the upstream Metron agent was seen to have."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FaultyAgent(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.chains, self.active, self.counts = {}, [], []
        self.listed_rules, self.installed_rules = {}, 0
        self.faults = set()
        self.release = threading.Event()

    def read(self, path):
        driver = "mlx5_pci" if "keeps some rules" in self.faults else "net_null"
        nics = [{"name": "fd0", "rxFilter": ["flow"], "driver": driver}]
        return {
            "metron/server_resources": json.dumps({"cpus": [{}] * 4, "nics": nics}),
            "metron/service_chains": json.dumps({"serviceChains": list(self.chains.values())}),
            "fd0/rules_count": str(self.installed_rules),
            "fd0/rules_ids_global": " ".join(map(str, self.listed_rules)),
        }.get(path)

    def read_in_chain(self, handler):
        if "dies" in self.faults:
            return ""
        if device := re.fullmatch(r"slaveFD0C(\d+)\.(active|count)", handler):
            core = int(device[1])
            self.counts[core] += self.active[core] or "keeps polling" in self.faults
            return json.dumps({"active": self.active, "count": self.counts}[device[2]][core])
        if re.fullmatch(r"slaveFD0C\d+\.drop_reasons", handler):
            return '{"no_buffer": 7}' if "lacks buffers" in self.faults else ""
        values = {
            "summary": '{"placed_fraction": 1.0}',
            "drop_reasons": "{}",
            "count": "0" if "swallows" in self.faults else str(sum(self.counts)),
        }
        return values.get(handler.rpartition(".")[2], "0")

    def service_chains(self, body):
        (chain,) = json.loads(body)["serviceChains"]
        if "refuses" in self.faults:
            return False
        cores = range(chain["maxCpus"])
        chain["rxFilter"]["values"] = {chain["nics"][0]: [str(core) for core in cores]}
        self.chains[chain["id"]] = chain
        self.active, self.counts = [core == 0 for core in cores], [0 for _ in cores]
        if "stalls" in self.faults:
            self.release.wait(30)
        return True

    def service_chains_put(self, body):
        wanted = json.loads(body.partition("\n")[2])["cpus"]
        if "ignores scaling" not in self.faults:
            self.active = [core in wanted for core in range(len(self.active))]
        return True

    def service_chains_delete(self, chain_id):
        return "has no controller" not in self.faults and bool(self.chains.pop(chain_id))

    def rules(self, body):
        """It lists them all and claims success, though its NIC took only a thousand."""
        cpus = json.loads(body)["rules"][0]["nics"][0]["cpus"]
        self.listed_rules |= {rule["id"]: rule["content"] for cpu in cpus for rule in cpu["rules"]}
        self.installed_rules = 1000
        return True

    def rules_delete(self, body):
        for number in map(int, body.split(",")):
            del self.listed_rules[number]
        self.installed_rules = 0
        return True


class Handler(BaseHTTPRequestHandler):
    def answer(self, text):
        self.send_response(404 if text is None else 200)
        self.send_header("Content-Length", str(len(text or "")))
        self.end_headers()
        self.wfile.write((text or "").encode())

    def do_GET(self):  # noqa: N802
        proxied = re.fullmatch(r"/metron/service_chains_proxy/[^/]+/(.*)", self.path)
        if "is a web server" in self.server.faults:
            self.answer("<html>")
        else:
            self.answer(
                self.server.read_in_chain(proxied[1])
                if proxied
                else self.server.read(self.path[1:])
            )

    def do_POST(self):  # noqa: N802
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        done = getattr(self.server, self.path.removeprefix("/metron/"))(body)
        self.answer("success" if done else "error")

    def log_message(self, *_):
        pass
