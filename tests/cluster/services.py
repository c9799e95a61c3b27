"""The cluster's real services, as processes on loopback, secured as infra/ secures them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import s3fs

from processes import wait_for

INFRA = Path(__file__).parents[2] / "infra"
HOST = "127.0.0.1"
# Ray would swap 127.0.0.1 for a public address; it leaves the rest of loopback alone.
RAY_HEAD, RAY_NODE = "127.0.0.2", "127.0.0.3"
# Above Ray's workers and below the ports that the system hands out.
CLOSED_PORT, *PORTS = range(21000, 21014)


def listening(port, host=HOST):
    with suppress(OSError), socket.create_connection((host, port), 1):
        return True
    return False


class Services:
    def __init__(self, folder):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"], "these tests need a network of their own: use run.sh"
        self.folder, self.processes = folder, {}
        self.private = folder / "driver"  # no service can see what is in it
        self.private.mkdir()
        self.postgres, self.s3, self.mlflow, self.dask, self.ray, *self.spare = PORTS
        subprocess.run([INFRA / "make-secrets.sh", folder / "secrets"], check=True)
        files = folder.glob("secrets/*.env")
        self.secrets = dict(line.split("=") for f in files for line in f.read_text().split())
        tls = (INFRA / "kubernetes/dask-tls.yaml").read_text()
        (folder / "dask.yaml").write_text(tls.replace("/run/secrets", str(folder / "secrets")))
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks which cloud this is
        self.environment = self.secrets | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(folder),
            "OMP_NUM_THREADS": "1",
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.s3}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "DASK_CONFIG": str(folder / "dask.yaml"),
            "PGHOST": HOST,
            "PGPORT": str(self.postgres),
            "PGUSER": "mlflow",
            "MLFLOW_AUTH_CONFIG_PATH": str(INFRA / "mlflow-auth.ini"),
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "RAY_AUTH_MODE": "token",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": str(folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://{HOST}:{self.spare.pop()}",
            "RAY_worker_niceness": "0",
            "GLOO_SOCKET_IFNAME": "lo",
        }

    def profile(self, name):
        return (
            f'storage = "s3://plat/{name}"\nmlflow = "http://{HOST}:{self.mlflow}"\n'
            f'dask = "tls://{HOST}:{self.dask}"\nray = "{RAY_HEAD}:{self.ray}"\n'
        )

    @property
    def bucket(self):
        return s3fs.S3FileSystem(
            key=self.secrets["AWS_ACCESS_KEY_ID"],
            secret=self.secrets["AWS_SECRET_ACCESS_KEY"],
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            use_listings_cache=False,
        )

    def start(self):
        self._start_ray()
        self._start_postgres()
        self._start_s3()
        self.start_mlflow()
        quiet = f"--host {HOST} --no-dashboard --dashboard-address {HOST}:0"
        self._spawn("dask", f"dask scheduler --protocol tls --port {self.dask} {quiet}", self.dask)
        for name in ("dask-1", "dask-2"):
            self._spawn(name, f"dask worker tls://{HOST}:{self.dask} --nthreads 1 {quiet}")
        for name in ("dask-1", "dask-2"):
            self._await(name, "Registered")
        self.bucket.makedirs("plat", exist_ok=True)

    def start_mlflow(self):
        command = f"mlflow server --app-name basic-auth --host {HOST} --port {self.mlflow}"
        command += " --workers 1 --backend-store-uri postgresql+psycopg2:///mlflow"
        self._spawn("mlflow", command, self.mlflow)

    def family(self, *names):
        """Return the processes that these services consist of."""
        alive = (self.processes[name] for name in names if self.processes[name].poll() is None)
        parents = [psutil.Process(process.pid) for process in alive]
        return [each for parent in parents for each in (parent, *parent.children(recursive=True))]

    def kill(self, name):
        for member in self.family(name):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.processes.pop(name).wait()

    def stop(self):
        if postgres := self.processes.pop("postgres", None):
            postgres.send_signal(signal.SIGINT)  # so that it frees its shared memory
            postgres.wait()
        for name in list(self.processes):
            self.kill(name)

    def _start_postgres(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        home, user = self.folder / "postgres", "nobody" if os.getuid() == 0 else None
        home.mkdir()
        (home / "password").write_text(self.secrets["POSTGRES_PASSWORD"])
        if user:
            shutil.chown(home, user)
        initdb = f"{programs}/initdb -D data -U mlflow -A scram-sha-256 --pwfile password --no-sync"
        subprocess.run(initdb.split(), cwd=home, user=user, check=True, capture_output=True)
        serve = f"{programs}/postgres -D data -h {HOST} -p {self.postgres} -k {home}"
        self._spawn("postgres", serve, self.postgres, user=user)
        create = [programs / "createdb", "mlflow"]
        wait_for(lambda: not subprocess.call(create, env=self.environment), "PostgreSQL")

    def _start_ray(self):
        node = f"python {Path(__file__).with_name('ray_node.py')} start --block --num-cpus 1"
        node += ' --object-store-memory 300000000 --resources {"TPU":0} --node-ip-address'
        head = f"{node} {RAY_HEAD} --head --port {self.ray} --include-dashboard false"
        self._spawn("ray-head", head, "runtime started")
        second = f"{node} {RAY_NODE} --address {RAY_HEAD}:{self.ray}"
        self._spawn("ray-node", second, "runtime started")

    def _start_s3(self):
        ports = ["master.port", "volume.port", "filer.port"]
        ports += [f"{name}.grpc" for name in (*ports, "s3.port")]
        command = f"weed server -dir=. -ip={HOST} -ip.bind={HOST} -master.telemetry=false"
        command += f" -volume.max=50 -master.volumeSizeLimitMB=64 -s3 -s3.port={self.s3}"
        command += " -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock"
        command += "".join(f" -{name}={port}" for name, port in zip(ports, self.spare, strict=True))
        self._spawn("s3", command, self.s3)

    def _spawn(self, name, command, sign=None, user=None):
        home, log, words = self.folder / name, self.folder / f"{name}.log", command.split()
        home.mkdir(exist_ok=True)
        if not user and os.getuid() == 0 and not subprocess.call(["unshare", "--mount", "true"]):
            hide = f'mount -t tmpfs none {self.private} && exec "$@"'
            words = ["unshare", "--mount", "sh", "-c", hide, "sh", *words]
        with log.open("a") as output:
            self.processes[name] = subprocess.Popen(
                words,
                cwd=home,
                env=self.environment,
                user=user,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        if sign:
            self._await(name, sign)

    def _await(self, name, sign):
        """Wait for a port to open, or for words in the service's log."""
        process, log = self.processes[name], self.folder / f"{name}.log"

        def ready():
            return listening(sign) if isinstance(sign, int) else sign in log.read_text()

        wait_for(lambda: process.poll() is not None or ready(), name)
        assert process.poll() is None, log.read_text()[-3000:]
