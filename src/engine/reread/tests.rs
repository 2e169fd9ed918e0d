use serde_json::{Value, json};

use super::*;
use crate::drift::plan::absence::Absence::{self, Confirmed, Unexplained, Unreadable};
use crate::drift::plan::absence::Cause;

fn mark(message: &str, request: &str, resource_type: &str) -> Value {
    json!({ "@module": "sdk.proto", "@message": message, "tf_rpc": "ReadResource", "tf_req_id": request,
            "tf_resource_type": resource_type, "timestamp": request })
}

fn begin(request: &str, resource_type: &str) -> Value {
    mark("Received request", request, resource_type)
}

fn end(request: &str) -> Value {
    mark("Served request", request, "")
}

fn plain(provider: &str, message: &str) -> Value {
    json!({ "@module": format!("provider.terraform-provider-{provider}_v1.0.0"), "@message": message })
}

/// Of a plan that read these objects, in this order, as gone.
fn absences(addresses: &[&str], log: &[Value]) -> Vec<Absence> {
    let mut stdout = String::new();
    for address in addresses {
        let about = json!({ "resource": { "addr": address }, "action": "delete" });
        stdout += &format!("{}\n", json!({ "type": "refresh_start", "hook": about }));
        stdout += &format!("{}\n", json!({ "type": "resource_drift", "change": about }));
    }
    let log = log.iter().fold("not JSON \"@module\"\n".to_owned(), |all, entry| format!("{all}{entry}\n"));
    let addresses: Vec<Address> = addresses.iter().map(|address| address.parse().unwrap()).collect();
    let readings = readings(&stdout, &log, &addresses.iter().cloned().collect(), true);
    addresses.iter().map(|address| readings[address].absence(&Value::Null)).collect()
}

#[test]
fn each_read_gets_its_own_lines_though_they_come_late() {
    let log = [
        plain("vault", "HTTP/1.1 503 Service Unavailable"),
        begin("1", "vault_token"),
        begin("2", "local_file"),
        plain("vault", "HTTP/1.1 403 Forbidden"),
        end("1"),
        end("2"),
        begin("3", "vault_token"),
        plain("vault", "HTTP/1.1 400 Bad Request"),
        json!({ "@module": "provider.stdio", "@message": "received EOF", "err": "code = Unavailable" }),
        end("3"),
    ];
    let found = absences(&["vault_token.z", "local_file.f", "vault_token.a"], &log);
    assert_eq!(found, [Unreadable(Cause::Denied), Unexplained, Confirmed]);
}

#[test]
fn reads_by_two_processes_of_one_provider_go_by_its_clock_and_lift_nothing_for_each_other() {
    let answer = |request: &str, status: u16| {
        json!({ "@module": "aws", "@message": "HTTP Response Received", "tf_rpc": "ReadResource",
                "tf_req_id": request, "http.status_code": status })
    };
    let log = [
        begin("2", "aws_vpc"),
        begin("1", "aws_vpc"),
        answer("1", 403),
        answer("2", 404),
        plain("aws", "StatusCode: 404"),
    ];
    assert_eq!(absences(&["aws_vpc.a", "aws_vpc.b"], &log), [Unreadable(Cause::Denied), Confirmed]);
}

#[test]
fn where_reads_cannot_be_told_apart_trouble_counts_against_all_of_that_provider() {
    let log = [plain("old", "HTTP/1.1 403 Forbidden"), plain("old", "HTTP/1.1 404 Not Found")];
    let denied = Unreadable(Cause::Denied);
    assert_eq!(absences(&["old_a.x", "old_a.y", "other_b.z"], &log), [denied, denied, Unexplained]);
}
