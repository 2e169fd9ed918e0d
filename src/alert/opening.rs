//! Names what a security group's new rules open to the whole internet, for an alert's headline.

use serde_json::Value;

use crate::drift::model::finding::{Finding, Kind};

const THE_WORLD: [&str; 2] = ["0.0.0.0/0", "::/0"];
const SERVICES: [(u64, &str); 9] = [
    (22, "SSH"),
    (80, "HTTP"),
    (443, "HTTPS"),
    (1433, "SQL Server"),
    (3306, "MySQL"),
    (3389, "RDP"),
    (5432, "PostgreSQL"),
    (6379, "Redis"),
    (27017, "MongoDB"),
];

/// Such as `SSH` or `TCP port 8080`. Several different openings are only counted, so that none hides a worse one.
pub(super) fn opened_to_the_world(finding: &Finding) -> Option<String> {
    if !finding.exposes || finding.kind != Kind::OutOfBand {
        return None;
    }
    let added = finding.changes.iter().filter(|change| change.element && change.state.is_null());
    let rules = added.filter(|change| change.path.attribute() == "ingress").map(|change| &change.real);
    let mut opened: Vec<String> = rules.filter(|rule| admits_the_world(rule)).filter_map(ports).collect();
    opened.sort();
    opened.dedup();
    if opened.len() > 1 { Some("More than one port".to_owned()) } else { opened.pop() }
}

fn admits_the_world(rule: &Value) -> bool {
    let lists = ["cidr_blocks", "ipv6_cidr_blocks"].into_iter().filter_map(|field| rule[field].as_array());
    lists.flatten().filter_map(Value::as_str).any(|source| THE_WORLD.contains(&source))
}

fn ports(rule: &Value) -> Option<String> {
    let protocol = match rule["protocol"].as_str()? {
        "-1" | "all" => return Some("All traffic".to_owned()),
        "tcp" | "6" => "TCP",
        "udp" | "17" => "UDP",
        _ => return None,
    };
    let (first, last) = (rule["from_port"].as_u64()?, rule["to_port"].as_u64()?);
    let service = SERVICES.iter().find(|(port, _)| protocol == "TCP" && *port == first);
    Some(match service {
        _ if first != last => format!("The {protocol} range {first}-{last}"),
        Some((_, name)) => (*name).to_owned(),
        None => format!("{protocol} port {first}"),
    })
}
