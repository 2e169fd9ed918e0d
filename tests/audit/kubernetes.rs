//! Who changed a Kubernetes object, on a real API server.

use std::fs::{read_to_string, write};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;
use tempfile::TempDir;

use super::sources::{Stack, ask, subject};
use crate::lab::cluster::{ONCALL_TOKEN, TOKEN};
use crate::lab::{
    Cluster, Driftd, Engine, Report, Root, clean_command, free_port, make_certificate, run, tool,
    write_script,
};

/// Makes `ca.pem`, and a `client.pem` and `client.key` of an administrator that it signs.
fn client_certificate() -> TempDir {
    let folder = TempDir::new().unwrap();
    let new = "req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    for words in [
        "-subj /CN=clients -keyout ca.key -out ca.pem",
        "-subj /O=system:masters/CN=admin -keyout client.key -out client.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth",
    ] {
        let words = new.split_whitespace().chain(words.split_whitespace());
        run(clean_command(tool("openssl")).current_dir(&folder).args(words)).succeeds();
    }
    folder
}

#[tokio::test]
async fn managed_fields_are_read_however_the_provider_signs_in() {
    let keys = client_certificate();
    let file = |name: &str| keys.path().join(name).display().to_string();
    let cluster = Cluster::start_with(&[format!("--client-ca-file={}", file("ca.pem"))]);
    for line in [
        "create secret generic settings --from-literal=a=b --field-manager=of-secret",
        "create clusterrole system:example --verb=get --resource=pods --field-manager=of-role",
        "create deployment web --image=web --field-manager=of-deployment",
        "create role secrets --verb=get --resource=secrets",
        "create rolebinding secrets --role=secrets --user=reader",
    ] {
        cluster.kubectl(&Vec::from_iter(line.split(' '))).succeeds();
    }
    let typed = |kind: &str, name: &str| {
        subject(kind, json!({ "metadata": [{ "name": name, "namespace": "default" }] }))
    };
    let manifest = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" } });
    let subjects = vec![
        typed("kubernetes_cluster_role", "system:example"),
        typed("kubernetes_config_map_v1", "deleted"),
        subject("kubernetes_manifest", json!({ "object": { "value": manifest, "type": [] } })),
        typed("kubernetes_secret_v1", "settings"),
    ];

    let (url, authority) = (cluster.url(), cluster.authority().display().to_string());
    let issued = json!({ "status": { "token": TOKEN } });
    let plugin =
        format!("#!/bin/sh\necho \"$WORD\" >&2\n[ \"$1 $WORD\" = 'open sesame' ] && echo '{issued}'\n");
    write_script(&keys.path().join("plugin"), &plugin);
    let data = BASE64_STANDARD.encode(read_to_string(&authority).unwrap());
    let kubeconfig = format!(
        "current-context: by-certificate
contexts:
- {{name: by-certificate, context: {{cluster: lab, user: admin}}}}
- {{name: by-plugin, context: {{cluster: lab, user: plugin}}}}
clusters:
- name: lab
  cluster: {{server: '{url}', certificate-authority-data: {data}, tls-server-name: kubernetes.default}}
users:
- name: admin
  user: {{client-certificate: client.pem, client-key: client.key}}
- name: plugin
  user:
    exec: {{command: ./plugin, args: [open], env: [{{name: WORD, value: sesame}}]}}
"
    );
    write(file("config"), kubeconfig).unwrap();

    let asked = async |arguments: &str, env: Vec<(String, String)>| {
        let stack = Stack::new(&format!("provider \"kubernetes\" {{\n{arguments}\n}}"), env);
        ask(&stack.lookups(subjects.clone())[0]).await
    };
    let host = format!("host = {url:?}\ncluster_ca_certificate = file({authority:?})");
    let exec = |word: &str| {
        format!(
            "{host}\nexec {{\n command = {:?}\n args = [\"open\"]\n env = {{ WORD = {word:?} }}\n}}",
            file("plugin")
        )
    };
    for (arguments, env) in [
        (String::new(), cluster.env()),
        (format!("config_path = {:?}", file("config")), Vec::new()),
        (format!("config_paths = [{:?}]\nconfig_context = \"by-plugin\"", file("config")), Vec::new()),
        (host.clone(), vec![("KUBE_TOKEN".to_owned(), TOKEN.to_owned())]),
        (format!("host = {url:?}\ninsecure = true\ntoken = {TOKEN:?}"), Vec::new()),
        (exec("sesame"), Vec::new()),
    ] {
        assert_eq!(
            asked(&arguments, env).await.authors(),
            ["of-deployment", "of-role", "of-secret"],
            "{arguments}"
        );
    }

    let unserved = Stack::new("", cluster.env()).ask(typed("kubernetes_pod_security_policy", "old")).await;
    unserved.is_unavailable("kubernetes_pod_security_policy");
    let of_reader = asked("", cluster.reader_env()).await;
    of_reader.is_denied("`get` on deployments");
    assert_eq!(
        Vec::from_iter(of_reader.events.iter().map(|event| event.write.by.who.as_str())),
        ["of-secret"]
    );
    asked(&format!("{host}\ntoken = \"expired\""), Vec::new()).await.is_unavailable("401");
    asked(&format!("host = {url:?}\ntoken = {TOKEN:?}"), Vec::new()).await.is_unavailable("certificate");
    let of_failing_plugin = asked(&exec("hunter2"), Vec::new()).await;
    of_failing_plugin.is_unavailable("plugin failed");
    assert!(!format!("{:?}", of_failing_plugin.outcome).contains("hunter2"));
}

const ESTATE: &str = r#"
resource "kubernetes_config_map_v1" "settings" {
  metadata { name = "settings" }
  data = { level = "info", mode = "safe" }
}
resource "kubernetes_manifest" "flags" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "flags", namespace = "default" }
    data       = { beta = "off" }
  }
}
resource "kubernetes_role_v1" "reader" {
  metadata { name = "reader" }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["get"]
  }
}
"#;
const SENDER: &str = "secret-of-the-cluster";

/// The API server's options for an audit webhook to a driftd that will listen on `port`, over TLS.
fn webhook_options(driftd: &Driftd, port: u16) -> Vec<String> {
    let policy = json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
        "rules": [
            // Only its body tells that a deletion was a dry run.
            { "level": "Request", "verbs": ["delete"], "namespaces": ["default"] },
            { "level": "Metadata", "verbs": ["create", "update", "patch"], "namespaces": ["default"] },
        ] });
    let webhook = json!({
        "current-context": "driftd",
        "contexts": [{ "name": "driftd", "context": { "cluster": "driftd", "user": "driftd" } }],
        "clusters": [{ "name": "driftd", "cluster": {
            "server": format!("https://127.0.0.1:{port}/api/v1/events"), "certificate-authority": "cert.pem" } }],
        "users": [{ "name": "driftd", "user": { "token": SENDER } }],
    });
    vec![
        format!("--audit-policy-file={}", driftd.write("policy.json", &policy.to_string()).display()),
        format!(
            "--audit-webhook-config-file={}",
            driftd.write("webhook.json", &webhook.to_string()).display()
        ),
        "--audit-webhook-batch-max-wait=100ms".to_owned(),
    ]
}

/// As `who how`, for each candidate.
fn authors(report: &Report, address: &str) -> Vec<String> {
    let findings = report.findings().into_iter().filter(|finding| finding["address"] == address);
    let changes = findings.filter_map(|finding| finding["changed_by"].as_array()).flatten();
    changes.map(|it| format!("{} {}", it["who"].as_str().unwrap(), it["how"].as_str().unwrap())).collect()
}

#[test]
fn a_scan_names_the_tool_and_the_audit_webhook_names_the_person() {
    let (driftd, port) = (Driftd::new(), free_port());
    make_certificate(driftd.home());
    let cluster = Cluster::start_with(&webhook_options(&driftd, port));
    let root = Root::new(Engine::Tofu).with_env(cluster.env());
    root.write("main.tf", ESTATE).deploy();
    let driftd = driftd.with_env(root.env());
    driftd.watch(
        &root,
        &format!(
            "schedule = \"0 0 1 1 *\"\n\
             [server]\nlisten = \"127.0.0.1:{port}\"\ntls_cert_file = \"cert.pem\"\ntls_key_file = \"key.pem\"\n\
             [[token]]\nname = \"cluster\"\nsecret = {SENDER:?}\nrole = \"events\""
        ),
    );
    let as_oncall = |line: &str| {
        cluster
            .kubectl(&Vec::from_iter(["--token", ONCALL_TOKEN].into_iter().chain(line.split(' '))))
            .succeeds();
    };

    as_oncall(r#"patch configmap settings --patch {"data":{"level":"debug"}}"#);
    as_oncall(r#"patch configmap flags --patch {"data":{"beta":"on"}} --field-manager=flipper"#);
    let report = driftd.scan(&[]);
    assert_eq!(authors(&report, "kubernetes_config_map_v1.settings"), ["kubectl-patch cli"]);
    assert_eq!(authors(&report, "kubernetes_manifest.flags"), ["flipper unknown"]);

    // No scan is due, and a deleted object has no `managedFields`.
    let mut daemon = driftd.daemon();
    daemon.wait_until("the port", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    as_oncall("delete role reader --dry-run=server");
    as_oncall("delete role reader");
    daemon.wait_until("the person's name", || {
        !authors(&driftd.findings(), "kubernetes_role_v1.reader").is_empty()
    });
    assert_eq!(authors(&driftd.findings(), "kubernetes_role_v1.reader"), ["oncall@example.com cli"]);
}
