use super::*;
use crate::alert::{MailTls, SlackUser};

const SLACK: &str = "kind = 'slack'\nwebhook_url = { env = 'DRIFTD_TEST_NEVER_SET' }";
const PAGERDUTY: &str = "kind = 'PagerDuty'\nrouting_key = { env = 'DRIFTD_TEST_NEVER_SET' }";
const EMAIL: &str = "kind = 'email'\nfrom = 'driftd@example.com'";
const ANSWERS: &str = "[answers]\napp_token = 'xapp-s3cret'\nteam = 'T0A'\nusers = { alice = 'U0A' }";
const OAUTH: &str = "smtp_url = 'smtp://h'\nto = 'a@example.com'\n[oauth]\nclient_id = 'app'\nclient_secret = 's3cret'\n\
                     token_url = 'https://login.microsoftonline.com/tenant/oauth2/v2.0/token'";

fn channel(kind: &str, more: &str) -> ChannelFile {
    toml::from_str(&format!("name = 'team'\n{kind}\n{more}")).unwrap()
}

#[test]
fn reverts_are_told_by_default_except_to_high_only_channels_and_pagers() {
    assert_eq!(channel(SLACK, "").validate(), Ok(Route::new("team")));
    assert!(!channel(SLACK, "min_severity = 'HIGH'").validate().unwrap().reverts);
    assert!(channel(SLACK, "min_severity = 'high'\nreverts = true").validate().unwrap().reverts);
    assert!(!channel(PAGERDUTY, "").validate().unwrap().reverts);
}

#[test]
fn a_digest_reads_its_time_and_zone_as_a_schedule_does() {
    let route = channel(SLACK, "digest = '30 2,14 * * *'\ntimezone = 'europe/berlin'").validate().unwrap();
    // Daylight saving skips 02:30 on that day.
    let due = route.digest.unwrap().due("2027-03-28T00:00:00Z".parse().unwrap());
    assert_eq!(due.to_rfc3339(), "2027-03-28T01:00:00+00:00");
}

#[test]
fn secrets_are_read_only_on_connecting() {
    let slack = channel(SLACK, "");
    assert_eq!(Vec::from_iter(slack.secrets().filter_map(Secret::variable)), ["DRIFTD_TEST_NEVER_SET"]);
    assert_eq!(
        slack.connect(Path::new(".")).err().unwrap(),
        "channel \"team\": webhook_url: the environment variable DRIFTD_TEST_NEVER_SET is not set, or is empty"
    );
}

#[test]
fn a_mistake_names_the_key_and_the_fix_and_never_the_secret() {
    for (kind, more, expected) in [
        ("kind = 'slack'", "", "set webhook_url, or else"),
        ("kind = 'slack'", "webhook_url = 'hooks.example.com/s3cret'", "webhook_url is not a URL"),
        ("kind = 'slack'", "token = 's3cret'", "channel is missing"),
        ("kind = 'slack'", "token = 'Bearer s3cret'\nchannel = '#a'", "token has a space"),
        (SLACK, "to = 'a@example.com'", "to does not apply to a Slack webhook"),
        (SLACK, "stacks = []", "stacks is empty"),
        (SLACK, "who = []", "who is empty"),
        (SLACK, "how = 'Console'\nexclude_how = ['console']", "name the same means"),
        (SLACK, "who = '*@example.com'\nundeployed_digest = '1d'", "match only drift"),
        (SLACK, "kinds = ['ignored']", "ignored is never sent"),
        (SLACK, "kinds = ['code_change']", "add undeployed_digest"),
        (SLACK, "kinds = ['deleted']\nundeployed_digest = '1d'", "would always be empty"),
        (SLACK, "min_severity = 'high'\ndigest = '1d'", "remove min_severity"),
        (SLACK, "digest = 'often'", "digest: \"often\" is neither"),
        (SLACK, "digest = '0 9 31 2 *'", "never comes"),
        (SLACK, "remind_every = '0s'", "remind_every is zero"),
        ("kind = 'teams'", "", "webhook_url is missing"),
        (
            "kind = 'teams'\nwebhook_url = 'https://example.com/s3cret'",
            ANSWERS,
            "answers does not apply to Teams",
        ),
        (SLACK, &ANSWERS.replace("xapp", "xoxb"), "not an app-level token"),
        (SLACK, &ANSWERS.replace("T0A", "acme"), "not a workspace's ID"),
        (SLACK, &ANSWERS.replace("U0A", "@alice"), "alice needs a member ID"),
        (SLACK, &ANSWERS.replace("alice", "'bob (T0A/U0B)'"), "letters, digits"),
        (SLACK, &ANSWERS.replace("alice = 'U0A'", ""), "users is empty"),
        (SLACK, &ANSWERS.replace("alice", "bob = 'T0A/U0A', alice"), "the same ID"),
        (SLACK, &format!("{ANSWERS}\nhold_for = '0s'"), "hold_for is zero"),
        (EMAIL, &format!("password = 's3cret'\n{OAUTH}"), "password or oauth"),
        (EMAIL, &OAUTH.replace("https:", "http:"), "must start with https://"),
        (EMAIL, &OAUTH.replace("//h", "//u:s3cret@h"), "give the login either"),
        (EMAIL, &format!("ehlo_name = \"a b\"\n{OAUTH}"), "neither a domain name"),
        (PAGERDUTY, "digest = '1d'", "PagerDuty takes only"),
        ("kind = 'pagerduty'", "routing_key = 's3cret'", "6 characters, not 32"),
        ("kind = 'webhook'", "webhook_url = 'https://example.com/s3cret'", "secret is missing"),
        ("kind = 'webhook'", "webhook_url = 'https://example.com'\nsecret = ' '", "secret is empty"),
        (EMAIL, "smtp_url = 'smtp://h'\nto = []", "to is empty"),
        (EMAIL, "smtp_url = 'smtp://h'\nto = 'a@example.com, b@example.com'", "is not one email address"),
        (EMAIL, "smtp_url = 'smtp://u:12/s3cret@h'\nto = 'a@example.com'", "percent-encode"),
        (EMAIL, "smtp_url = 'http://u:s3cret@h'\nto = 'a@example.com'", "smtps://"),
        (
            EMAIL,
            "smtp_url = 'smtp://h'\nto = 'a@example.com'\npassword = 's3cret'",
            "both username and password",
        ),
    ] {
        let error = channel(kind, more).validate().unwrap_err();
        assert!(error.contains(expected) && !error.contains("s3cret"), "{more}: {error}");
    }
}

#[test]
fn a_slack_user_is_known_by_both_ids() {
    let file = channel(SLACK, &ANSWERS.replace("alice", "guest = 'T0B/U0B', alice"));
    let answering = file.validate().unwrap().answering.unwrap();
    let actor = |team: &str, id: &str| answering.actor(&SlackUser { team: team.into(), id: id.into() });
    assert_eq!(actor("T0A", "U0A").unwrap(), "slack:alice (T0A/U0A)");
    assert_eq!(actor("T0B", "U0B").unwrap(), "slack:guest (T0B/U0B)");
    assert_eq!([actor("T0B", "U0A"), actor("T0A", "U0B")], [None, None]);
}

#[test]
fn oauth_takes_tls_the_senders_mailbox_and_microsofts_scope_by_default() {
    let destination = channel(EMAIL, OAUTH).connect(Path::new(".")).unwrap().destination;
    let Destination::Email { server, .. } = destination else { panic!("not email") };
    let Some(Login { username, proof: Proof::OAuth(client) }) = server.login else { panic!("no OAuth") };
    assert_eq!((server.tls, username.as_str()), (MailTls::StartTls, "driftd@example.com"));
    assert_eq!(client.scope.unwrap(), "https://outlook.office365.com/.default");
}

#[test]
fn the_variables_of_tokens_are_known_as_secret() {
    let oauth = OAUTH.replace("'s3cret'", "{ env = 'A' }\nrefresh_token = { env = 'B' }");
    let files = [channel(EMAIL, &oauth), channel(SLACK, &ANSWERS.replace("'xapp-s3cret'", "{ env = 'C' }"))];
    let variables = files.iter().flat_map(ChannelFile::secrets).filter_map(Secret::variable);
    assert_eq!(Vec::from_iter(variables), ["A", "B", "DRIFTD_TEST_NEVER_SET", "C"]);
}

#[test]
fn a_mail_password_crosses_the_network_in_the_clear_only_on_request() {
    for (url, tls, port) in [
        ("smtp://mail.example.com", MailTls::None, 25),
        ("smtp://mail.example.com:587", MailTls::StartTls, 587),
        ("smtp://mail.example.com:25?tls=required", MailTls::StartTls, 25),
        ("smtps://mail.example.com", MailTls::Implicit, 465),
        ("smtp://u:p@mail.example.com:2525", MailTls::StartTls, 2525),
        ("smtp://u:p@mail.example.com?tls=none", MailTls::None, 25),
        ("smtp://u:p@[::1]:2525", MailTls::None, 2525),
    ] {
        let server = endpoints::mail_server(url, None).unwrap();
        assert_eq!((server.tls, server.port), (tls, port), "{url}");
    }
}

#[test]
fn every_channel_in_the_manual_is_valid() {
    #[derive(Deserialize)]
    struct Example {
        channel: Vec<ChannelFile>,
    }
    let examples = include_str!("../../../docs/alerts.md").split("```toml").skip(1);
    let examples = examples.map(|rest| toml::from_str::<Example>(rest.split("```").next().unwrap()).unwrap());
    let routes: Vec<_> =
        examples.flat_map(|example| example.channel).map(|it| it.validate().unwrap()).collect();
    assert!(routes.len() >= 5);
}
