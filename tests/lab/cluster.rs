//! A real Kubernetes API server on loopback, with or without its controllers. No pod runs.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Output, Process, clean_command, cli_configuration, free_port, run, tool_from};

pub const TOKEN: &str = "cluster-test-token";
/// The token of a second administrator, `oncall@example.com`.
pub const ONCALL_TOKEN: &str = "cluster-oncall-token";
/// The token of the user `reader`, who may do nothing until a test binds a role to it.
const READER_TOKEN: &str = "cluster-reader-token";

pub struct Cluster {
    controllers: Option<Process>,
    server: Option<Process>,
    _etcd: Process,
    folder: TempDir,
    port: u16,
}

impl Cluster {
    pub fn start() -> Cluster {
        Cluster::start_with(&[])
    }

    /// With more options for the API server.
    pub fn start_with(options: &[String]) -> Cluster {
        let folder = TempDir::new().unwrap();
        let [clients, peers] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let mut etcd = program("etcd", &folder);
        etcd.args(["--data-dir=etcd", &format!("--initial-cluster=default={peers}")]);
        etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
        etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        let etcd = Process::spawn(&mut etcd);

        let port = free_port();
        for (file, token) in [("kubeconfig", TOKEN), ("reader.kubeconfig", READER_TOKEN)] {
            let kubeconfig = serde_json::json!({
                "current-context": "test",
                "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test" } }],
                "clusters": [{ "name": "test", "cluster": {
                    "server": format!("https://127.0.0.1:{port}"), "certificate-authority": "certs/apiserver.crt" } }],
                "users": [{ "name": "test", "user": { "token": token } }],
            });
            std::fs::write(folder.path().join(file), kubeconfig.to_string()).unwrap();
        }
        let tokens = format!(
            "{TOKEN},test,1,system:masters\n{READER_TOKEN},reader,2\n{ONCALL_TOKEN},oncall@example.com,3,system:masters\n"
        );
        std::fs::write(folder.path().join("tokens.csv"), tokens).unwrap();
        let mut openssl = clean_command(tool_from("validators", "openssl"));
        run(openssl.current_dir(&folder).args(["genrsa", "-out", "accounts.key", "2048"])).succeeds();

        let mut server = program("kube-apiserver", &folder);
        server.args(["--etcd-servers", &clients, "--secure-port", &port.to_string()]).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged=true",
            "--service-account-issuer=test",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--watch-cache=false",
        ]);
        let mut server = Process::spawn(server.args(options));
        server.wait_until("the API server's port", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
            .wait_until("the API server", || kubectl(&folder, &["get", "--raw", "/readyz"]).code == Some(0));
        Cluster { controllers: None, server: Some(server), _etcd: etcd, folder, port }
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// The file of the authority that signed the server's certificate.
    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("certs/apiserver.crt")
    }

    /// The controllers scale, bind claims, aggregate roles and fill in tokens, as in any cluster.
    pub fn with_controllers(mut self) -> Cluster {
        let mut manager = program("kube-controller-manager", &self.folder);
        manager.args([
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=certs/apiserver.crt",
            "--pvclaimbinder-sync-period=1s",
        ]);
        let mut manager = Process::spawn(&mut manager);
        manager.wait_until("the controllers", || {
            self.kubectl(&["get", "serviceaccount", "default"]).code == Some(0)
        });
        self.controllers = Some(manager);
        self
    }

    /// The environment that offers the Kubernetes and Helm providers, and points them here.
    pub fn env(&self) -> Vec<(String, String)> {
        self.env_with("kubeconfig")
    }

    /// The same, as the user `reader`.
    pub fn reader_env(&self) -> Vec<(String, String)> {
        self.env_with("reader.kubeconfig")
    }

    fn env_with(&self, file: &str) -> Vec<(String, String)> {
        let kubeconfig = self.folder.path().join(file);
        [
            ("KUBE_CONFIG_PATH", &kubeconfig),
            ("KUBECONFIG", &kubeconfig),
            ("TF_CLI_CONFIG_FILE", &cli_configuration("servers")),
        ]
        .map(|(name, path)| (name.to_owned(), path.display().to_string()))
        .into()
    }

    pub fn stop(&mut self) {
        self.controllers = None;
        self.server = None;
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Output {
        kubectl(&self.folder, arguments)
    }

    /// Runs `helm` in a folder, which must succeed.
    #[track_caller]
    pub fn helm(&self, folder: &Path, arguments: &[&str]) -> Output {
        let mut helm = clean_command(tool_from("servers", "helm"));
        run(helm.current_dir(folder).env("HOME", self.folder.path()).envs(self.env()).args(arguments))
            .succeeds()
    }

    #[track_caller]
    pub fn create(&self, object: &serde_json::Value) {
        std::fs::write(self.folder.path().join("object.json"), object.to_string()).unwrap();
        self.kubectl(&["create", "--filename=object.json"]).succeeds();
    }

    /// Asks the server whether it would admit this object.
    pub fn try_creating(&self, object: &serde_json::Value) -> Output {
        std::fs::write(self.folder.path().join("object.json"), object.to_string()).unwrap();
        self.kubectl(&["create", "--dry-run=server", "--filename=object.json"])
    }
}

fn kubectl(folder: &TempDir, arguments: &[&str]) -> Output {
    run(program("kubectl", folder).args(["--kubeconfig=kubeconfig", "--warnings-as-errors"]).args(arguments))
}

fn program(name: &str, folder: &TempDir) -> Command {
    let mut command = clean_command(tool_from("kubernetes", name));
    command.current_dir(folder).env("HOME", folder.path());
    command
}
