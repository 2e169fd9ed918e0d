use super::*;

fn parse(text: &str) -> Result<Config, String> {
    let source = Source { path: "/etc/driftd.toml".into(), text: format!("[[forge]]\n{text}") };
    Config::parse(&source, |_| Err(String::new())).map_err(|error| error.to_string())
}

fn forge(text: &str) -> Forge {
    parse(&format!("token = 't'\n{text}")).unwrap().forges.remove(0)
}

#[test]
fn a_remote_belongs_only_to_the_forge_at_its_address() {
    let hub = forge("kind = 'GitHub'\nssh_hosts = 'work'");
    let lab = forge("kind = 'gitlab'\nurl = 'https://example.com:8443/git/'\nrepositories = ['Ops/*']");
    for (forge, remote, path) in [
        (&hub, "https://github.com/acme/infra.git", Some("acme/infra")),
        (&hub, "https://me:secret@GitHub.com:443/acme/infra/", Some("acme/infra")),
        (&hub, "git@github.com:acme/infra.git", Some("acme/infra")),
        (&hub, "ssh://git@github.com:22/acme/infra", Some("acme/infra")),
        (&hub, "work:/acme/infra.git", Some("acme/infra")),
        (&hub, "https://work/acme/infra.git", None),
        (&hub, "https://github.com.example.com/acme/infra", None),
        (&hub, "https://github.com@example.com/acme/infra", None),
        (&hub, "https://github.com:8443/acme/infra", None),
        (&hub, "https://github.com/acme/infra/more", None),
        (&hub, "git@github.com:acme/in%2Ffra", None),
        (&hub, "/srv/github.com:acme/infra", None),
        (&hub, "file:///acme/infra", None),
        (&lab, "https://example.com:8443/git/ops/cloud/infra.git", Some("ops/cloud/infra")),
        (&lab, "git@example.com:ops/infra.git", Some("ops/infra")),
        (&lab, "https://example.com:8443/git/web/infra.git", None),
        (&lab, "https://example.com:8443/gitops/infra.git", None),
    ] {
        assert_eq!(forge.project_at(remote).map(|project| project.path).as_deref(), path, "{remote}");
    }
}

#[test]
fn the_address_of_the_api_follows_from_that_of_the_forge() {
    for (text, api) in [
        ("kind = 'github'", "https://api.github.com"),
        ("kind = 'github'\nurl = 'https://acme.ghe.com'", "https://api.acme.ghe.com"),
        ("kind = 'github'\nurl = 'https://git.example.com/'", "https://git.example.com/api/v3"),
        ("kind = 'gitlab'", "https://gitlab.com/api/v4"),
        ("kind = 'Forgejo'\nurl = 'http://git:3000'", "http://git:3000/api/v1"),
        ("kind = 'gitlab'\napi_url = 'https://proxy.example.com/v4/'", "https://proxy.example.com/v4"),
    ] {
        assert_eq!(forge(text).api_url, api);
    }
}

#[test]
fn a_mistake_is_told_with_its_key() {
    for (text, words) in [
        ("kind = 'gitea'\ntoken = 't'", "set `url`"),
        ("kind = 'github'", "give `token`"),
        ("kind = 'github'\ntoken = 't'\ncommit_email = 'driftd'", "`commit_email`: write"),
        ("kind = 'github'\napp_id = 1", "give `token`"),
        ("kind = 'gitlab'\napp_id = 1\nprivate_key = 'k'", "give `token`"),
        ("kind = 'github'\ntoken = 't'\nurl = 'https://me:secret@example.com'", "`url`: write"),
        ("kind = 'github'\ntoken = 't'\napi_url = 'example.com'", "`api_url`: write"),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.contains(words) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn engines_do_not_inherit_a_forges_secrets_and_nothing_is_opened_unasked() {
    let config = parse("kind = 'github'\napp_id = 7\nprivate_key = { env = 'APP_KEY' }").unwrap();
    assert_eq!(config.secret_variables(), ["APP_KEY"]);
    assert!(!config.pull_requests.auto);
}

#[test]
fn a_token_in_the_environment_is_for_one_host() {
    let only = |wanted: &'static str| Forge::of_environment(move |name| (name == wanted).then(|| "t".into()));
    assert_eq!(only("DRIFTD_GITHUB_TOKEN").unwrap()[0].url, "https://github.com");
    assert!(only("DRIFTD_GITEA_TOKEN").unwrap_err().contains("set DRIFTD_GITEA_URL"));
    assert!(only("GITHUB_TOKEN").unwrap().is_empty());
}
