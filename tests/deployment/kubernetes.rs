//! The manifests, as an API server reads them and as driftd runs under them.

use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::host::Host;
use super::logs::json_lines;
use super::readers::yaml_documents;
use crate::lab::site::{PORT, slack_texts};
use crate::lab::{Cluster, Postgres, Process, Report, clean_command, project_path, run, tool_from};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

#[test]
fn an_api_server_admits_every_object_and_pod_under_the_restricted_level() {
    let cluster = Cluster::start();
    let mut pods = Vec::new();
    for name in ["cronjob", "deployment"] {
        let folder = project_path("deploy/kubernetes").join(name);
        cluster.kubectl(&["apply", "--validate=strict", "--kustomize", folder.to_str().unwrap()]).succeeds();
        pods.extend(Manifests::of(name).pods());
    }
    // The controller that would make this account is not running.
    cluster.kubectl(&["create", "serviceaccount", "default", "--namespace=driftd"]).succeeds();

    assert_eq!(pods.len(), 3);
    for spec in pods {
        assert_eq!(spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
        let metadata = json!({ "name": "trial", "namespace": "driftd" });
        let mut pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec });
        cluster.try_creating(&pod).succeeds();
        pod["spec"]["securityContext"]["runAsNonRoot"].take();
        cluster.try_creating(&pod).exits(1).says("violates PodSecurity \"restricted");
    }
}

#[test]
fn the_cron_job_succeeds_on_drift_and_its_volume_remembers_the_finding() {
    let manifests = Manifests::of("cronjob");
    assert_eq!(manifests.only("CronJob")["spec"]["concurrencyPolicy"], "Forbid");
    let pod = Pod::start(&manifests, &[]);
    let first = run(&mut pod.command(None)).succeeds().says(PORT);
    assert!(!json_lines(&first.stderr).is_empty());
    assert!(slack_texts(&pod.host.slack).concat().contains(PORT));

    pod.replace();
    run(&mut pod.command(None)).succeeds();
    Report::of(run(&mut pod.command(Some(&["findings", "--format=json"])))).lists(&[(PORT, "out_of_band")]);
    assert_eq!(pod.host.slack.messages().len(), 1);
    assert!(pod.host.path("/var/lib/driftd/data/reports/prod/latest.json").exists());
}

#[test]
fn the_deployment_passes_its_probes_and_keeps_its_findings_in_postgresql() {
    let (manifests, postgres) = (Manifests::of("deployment"), Postgres::start());
    let url = postgres.fresh_database();
    let pod =
        Pod::start(&manifests, &[("database-url", &url), ("database-key", TOKEN), ("operator-token", TOKEN)]);
    let (container, server) = (&pod.spec["containers"][0], &pod.host.server);
    let port = &container["ports"][0];
    assert!(manifests.configuration().contains(&format!("listen = \"0.0.0.0:{}\"", port["containerPort"])));

    let mut daemon = Process::spawn(&mut pod.command(None));
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"].map(|probe| &container[probe]["httpGet"])
    {
        assert_eq!(probe["port"], port["name"]);
        daemon.wait_until("a probe to pass", || server.status(probe["path"].as_str().unwrap()) == 200);
    }
    daemon.wait_until("the alert", || slack_texts(&pod.host.slack).concat().contains(PORT));
    daemon.wait_until("the metric", || {
        server.get("/metrics", None).1.contains("driftd_scan_duration_seconds_count")
    });
    daemon.signal(Signal::SIGTERM);
    let log = json_lines(&daemon.wait().succeeds().never_says(Postgres::PASSWORD).stderr);
    assert!(log.iter().any(|entry| entry["stack"] == "prod" && entry["status"] == "drifted"), "{log:#?}");

    pod.replace();
    Report::of(run(&mut pod.command(Some(&["findings", "--format=json"])))).lists(&[(PORT, "out_of_band")]);
}

/// What Kustomize makes of a folder.
struct Manifests(Vec<Value>);

impl Manifests {
    fn of(name: &str) -> Manifests {
        let mut kubectl = clean_command(tool_from("kubernetes", "kubectl"));
        kubectl.arg("kustomize").arg(project_path("deploy/kubernetes").join(name));
        Manifests(yaml_documents(&run(&mut kubectl).succeeds().stdout))
    }

    fn only(&self, kind: &str) -> &Value {
        self.0.iter().find(|object| object["kind"] == kind).unwrap()
    }

    fn configuration(&self) -> &str {
        self.only("ConfigMap")["data"]["driftd.toml"].as_str().unwrap()
    }

    /// The specs of the pods that the controllers would make.
    fn pods(&self) -> Vec<Value> {
        let pod = |object: &Value| {
            let templates = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
            let mut spec = templates.iter().find_map(|path| object.pointer(path))?.clone();
            for claim in object["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten() {
                let name = &claim["metadata"]["name"];
                let volume = json!({ "name": name, "persistentVolumeClaim": { "claimName": name } });
                spec["volumes"].as_array_mut()?.push(volume);
            }
            Some(spec)
        };
        self.0.iter().filter_map(pod).collect()
    }
}

/// driftd's pod, with its volumes mounted.
struct Pod {
    spec: Value,
    host: Host,
}

impl Pod {
    fn start(manifests: &Manifests, secrets: &[(&str, &str)]) -> Pod {
        let spec =
            manifests.pods().into_iter().find(|spec| spec["containers"][0]["name"] == "driftd").unwrap();
        let mounts = spec["containers"][0]["volumeMounts"].as_array().unwrap();
        let host = Host::with(mounts.iter().map(|mount| text(&mount["mountPath"])).collect());
        let pod = Pod { spec, host };
        pod.host
            .configure(&format!("{}/driftd.toml", pod.mounts_of("configMap")[0]), manifests.configuration());
        for (name, value) in [secrets, &[("slack-webhook", &pod.host.slack.webhook_url())]].concat() {
            pod.host.write(&format!("{}/{name}", pod.mounts_of("secret")[0]), value);
        }
        pod
    }

    /// With the container's own arguments, unless others are given as to `kubectl exec`.
    fn command(&self, arguments: Option<&[&str]>) -> Command {
        let container = &self.spec["containers"][0];
        let own: Vec<&str> = container["args"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let env = container["env"].as_array().unwrap().iter();
        let env: Vec<_> = env.map(|variable| (text(&variable["name"]), text(&variable["value"]))).collect();
        self.host.driftd(arguments.unwrap_or(&own), &env)
    }

    /// Loses what a new pod would lack.
    fn replace(&self) {
        for mount in self.mounts_of("emptyDir") {
            std::fs::remove_dir_all(self.host.path(&mount)).unwrap();
            std::fs::create_dir(self.host.path(&mount)).unwrap();
        }
    }

    fn mounts_of(&self, kind: &str) -> Vec<String> {
        let volumes = self.spec["volumes"].as_array().unwrap();
        let is_of_kind = |mount: &&Value| {
            volumes.iter().any(|volume| volume["name"] == mount["name"] && volume.get(kind).is_some())
        };
        let mounts = self.spec["containers"][0]["volumeMounts"].as_array().unwrap();
        mounts.iter().filter(is_of_kind).map(|mount| text(&mount["mountPath"])).collect()
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
