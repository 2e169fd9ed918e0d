//! Azure Storage of one's own: Azurite, made reachable for the `azurerm` backend.
//!
//! The backend insists on `https://ACCOUNT.blob.SUFFIX`. So `azurite_cloud.mjs` describes a cloud with a
//! made-up suffix, and is the proxy that leads that one name to loopback and refuses all others.

use std::net::TcpStream;

use serde_json::Value;
use tempfile::TempDir;

use super::{Process, clean_command, free_port, project_path, run, tool, tool_from, wait_for};

const ACCOUNT: &str = "states";
const CONTAINER: &str = "tfstate";
const HOST: &str = "states.blob.azurite.test";

pub struct Azurite {
    storage: Process,
    _cloud: Process,
    addresses: Value,
    folder: TempDir,
}

impl Azurite {
    pub const ACCESS_KEY: &str = "YXp1cml0ZS1hY2Nlc3Mta2V5LWZvci10ZXN0cy1vbmx5";
    /// What the cloud's Entra ID takes as a client secret or a federated token, from any client.
    pub const ENTRA_SECRET: &str = "entra-secret";

    pub fn start() -> Azurite {
        let folder = TempDir::new().unwrap();
        let mut openssl = clean_command(tool("openssl"));
        openssl.current_dir(&folder).args(["req", "-x509", "-days", "2", "-noenc", "-subj", "/CN=Azurite"]);
        openssl.args([
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-keyout",
            "key.pem",
            "-out",
            "cert.pem",
        ]);
        openssl.args(["-addext", &format!("subjectAltName=DNS:{HOST},IP:127.0.0.1")]);
        run(openssl.args(["-addext", "basicConstraints=critical,CA:FALSE"])).succeeds();

        let node = || {
            let mut command = clean_command(tool_from("azurite", "node"));
            command.current_dir(&folder);
            command
        };
        let port = free_port();
        let mut storage = Process::spawn(
            node()
                .arg(project_path(".tools/azurite/node_modules/.bin/azurite-blob"))
                .args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string(), "--inMemoryPersistence"])
                .args(["--cert", "cert.pem", "--key", "key.pem", "--oauth", "basic"])
                .args(["--skipApiVersionCheck", "--disableTelemetry"])
                .env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{}", Azurite::ACCESS_KEY)),
        );
        storage.wait_until("Azurite to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());

        let script = project_path("tests/lab/azurite_cloud.mjs");
        let arguments = [&port.to_string(), HOST, Azurite::ACCESS_KEY, CONTAINER, Azurite::ENTRA_SECRET];
        let mut cloud = Process::spawn(node().arg(script).args(arguments));
        let addresses = wait_for("the Azure cloud's addresses", || {
            assert!(cloud.is_running(), "{}", cloud.stderr());
            serde_json::from_str(&cloud.stdout()).ok()
        });
        Azurite { storage, _cloud: cloud, addresses, folder }
    }

    /// The `backend` block for the blob `key`.
    pub fn backend(&self, key: &str) -> String {
        self.backend_with(key, "")
    }

    pub fn backend_with(&self, key: &str, more: &str) -> String {
        format!(
            "terraform {{\n  backend \"azurerm\" {{\n    storage_account_name = {ACCOUNT:?}\n    \
             container_name = {CONTAINER:?}\n    key = {key:?}\n    metadata_host = {}\n{more}\n  }}\n}}\n",
            self.addresses["metadataHost"]
        )
    }

    /// The environment that points an engine here, with the account's key.
    pub fn env(&self) -> Vec<(String, String)> {
        self.env_with(&[("ARM_ACCESS_KEY", Azurite::ACCESS_KEY)])
    }

    /// The same with other credentials. Managed identities and the Azure CLI are off.
    pub fn env_with(&self, credentials: &[(&str, &str)]) -> Vec<(String, String)> {
        let certificate = self.folder.path().join("cert.pem");
        let route = [
            ("HTTPS_PROXY", self.addresses["proxy"].as_str().unwrap()),
            ("SSL_CERT_FILE", certificate.to_str().unwrap()),
            ("ARM_USE_MSI", "false"),
            ("ARM_USE_CLI", "false"),
        ];
        route.iter().chain(credentials).map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    /// Where the cloud serves `path`: `identity` for a managed identity, or `pipeline` for a job's token.
    pub fn url(&self, path: &str) -> String {
        format!("https://{}/{path}", self.addresses["metadataHost"].as_str().unwrap())
    }

    /// A value for `ARM_SAS_TOKEN` that can only read and list.
    pub fn read_only_token(&self) -> &str {
        self.addresses["readOnlyToken"].as_str().unwrap()
    }

    /// Azurite's access log: a line for each request that it has answered.
    pub fn log(&self) -> String {
        self.storage.stdout()
    }
}
