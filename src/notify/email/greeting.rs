//! The name that driftd gives itself in `EHLO`.

use lettre::transport::smtp::extension::ClientId;
use url::Host;

/// Many servers demand a whole domain name, which the host name of a pod or a container is not.
pub(super) fn client_id(configured: Option<Host>, host_name: &str, senders_domain: &str) -> ClientId {
    let whole = |name: &str| {
        let is_whole = |name: &String| {
            name.contains('.')
                && !name.starts_with("localhost.")
                && ![".local", ".localdomain"].iter().any(|ending| name.ends_with(ending))
                && name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '.' | '-'))
        };
        Host::parse(name).ok().filter(|host| matches!(host, Host::Domain(name) if is_whole(name)))
    };
    match configured.or_else(|| whole(host_name)).or_else(|| whole(senders_domain)) {
        Some(Host::Domain(name)) => ClientId::Domain(name),
        Some(Host::Ipv4(address)) => ClientId::Ipv4(address),
        Some(Host::Ipv6(address)) => ClientId::Ipv6(address),
        None => ClientId::default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_the_configured_one_or_else_the_first_that_is_a_whole_domain() {
        for (configured, host_name, senders_domain, expected) in [
            (Some("relay.example.org"), "a.example.net", "example.com", "relay.example.org"),
            (Some("192.0.2.1"), "a.example.net", "example.com", "[192.0.2.1]"),
            (None, "a.example.net", "example.com", "a.example.net"),
            (None, "driftd-7d9f-x2x", "example.com", "example.com"),
            (None, "localhost.localdomain", "example.com", "example.com"),
            (None, "under_score.example.net", "bücher.example", "xn--bcher-kva.example"),
        ] {
            let configured = configured.map(|name| Host::parse(name).unwrap());
            assert_eq!(client_id(configured, host_name, senders_domain).to_string(), expected);
        }
    }
}
