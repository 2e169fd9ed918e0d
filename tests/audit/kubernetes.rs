//! Who changed a Kubernetes object, on a real API server.

use std::fs::{read_to_string, write};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;
use tempfile::TempDir;

use super::sources::{Stack, ask, subject};
use crate::lab::cluster::TOKEN;
use crate::lab::{Cluster, clean_command, run, tool, write_script};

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
