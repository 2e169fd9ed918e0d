"""The real servers that the accuracy estates run on. Each listens on loopback and ends with its lab."""

import json
import os
import shutil
import subprocess
import sys
import time

from harness import PROJECT, STARTUP_SECONDS, Lab, free_port

PASSWORD = "accuracy-lab-password"


def use_tools(lab: Lab, *names: str) -> None:
    tools = PROJECT / ".tools"
    lab.env["PATH"] = ":".join([*(str(tools / name / "bin") for name in names), lab.env["PATH"]])
    lab.env["TF_CLI_CONFIG_FILE"] = str(tools / "servers" / "cli.tfrc")


def wait_for(lab: Lab, *command: str) -> None:
    deadline = time.monotonic() + STARTUP_SECONDS
    while (tried := subprocess.run(command, env=lab.env, capture_output=True, check=False)).returncode != 0:
        if time.monotonic() > deadline:
            sys.exit(f"`{' '.join(command)}` kept failing:\n{tried.stderr.decode()}")
        time.sleep(0.5)


def vault(lab: Lab) -> None:
    use_tools(lab, "servers")
    port = free_port()
    lab.env |= {"VAULT_ADDR": f"http://127.0.0.1:{port}", "VAULT_TOKEN": PASSWORD}
    options = [
        "-dev-no-store-token",
        f"-dev-root-token-id={PASSWORD}",
        f"-dev-listen-address=127.0.0.1:{port}",
    ]
    lab.serve(port, "vault", "server", "-dev", *options)
    wait_for(lab, "vault", "read", "secret/config")


def postgresql(lab: Lab) -> None:
    use_tools(lab, "postgres")
    port, data, password = free_port(), lab.folder / "postgres", lab.folder / "password"
    lab.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "postgres", "PGPASSWORD": PASSWORD}
    password.write_text(PASSWORD)
    data.mkdir()
    # The server refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        lab.folder.chmod(0o711)
        shutil.chown(data, user)
        shutil.chown(password, user)
    initdb = ["initdb", f"--pgdata={data}", f"--pwfile={password}", "--auth=scram-sha-256"]
    initdb += ["--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync"]
    subprocess.run(initdb, cwd=data, env=lab.env, user=user, stdout=subprocess.DEVNULL, check=True)
    options = ["--unix_socket_directories=", "--fsync=off"]
    lab.serve(port, "postgres", "-D", str(data), "-h", "127.0.0.1", "-p", str(port), *options, user=user)
    wait_for(lab, "pg_isready")


def kubernetes(lab: Lab) -> None:
    """An API server and its controllers. There is no kubelet, so no pod runs."""
    use_tools(lab, "kubernetes", "servers")
    etcd_port, port, controllers_port = free_port(), free_port(), free_port()
    clients, peers = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{free_port()}"
    lab.serve(
        etcd_port,
        "etcd",
        f"--data-dir={lab.folder / 'etcd'}",
        f"--initial-cluster=default={peers}",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
    )

    key, tokens, certificate = (lab.folder / name for name in ("accounts.key", "tokens.csv", "apiserver.crt"))
    lab.run("openssl", "genrsa", "-out", str(key), "2048")
    tokens.write_text(f"{PASSWORD},admin,1,system:masters\n")
    lab.serve(
        port,
        "kube-apiserver",
        f"--etcd-servers={clients}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={lab.folder}",
        f"--token-auth-file={tokens}",
        "--authorization-mode=RBAC",
        "--allow-privileged",
        "--service-account-issuer=lab",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",
    )

    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate)}
    settings = {
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": PASSWORD}}],
    }
    kubeconfig = lab.folder / "kubeconfig"
    kubeconfig.touch(0o600)
    kubeconfig.write_text(json.dumps(settings))
    lab.env |= {"KUBECONFIG": str(kubeconfig), "KUBE_CONFIG_PATH": str(kubeconfig)}
    wait_for(lab, "kubectl", "get", "--raw", "/readyz")

    lab.serve(
        controllers_port,
        "kube-controller-manager",
        f"--kubeconfig={kubeconfig}",
        "--bind-address=127.0.0.1",
        f"--secure-port={controllers_port}",
        "--leader-elect=false",
        f"--service-account-private-key-file={key}",
        f"--root-ca-file={certificate}",
        f"--flex-volume-plugin-dir={lab.folder / 'volume-plugins'}",
    )
    wait_for(lab, "kubectl", "get", "serviceaccount", "default")
