use tempfile::TempDir;

use super::bench::*;
use crate::lab::{Mail, clean_command, tool};

const PASSWORD: &str = "p@ss/w0rd";

fn email(url: &str) -> String {
    format!(
        "kind = 'email'\nsmtp_url = '{url}'\nfrom = 'driftd <driftd@example.com>'\nto = ['a@example.com', 'b@example.com']\n"
    )
}

/// A server with a certificate of its own making that demands a login, and the `ca_file` that trusts it.
fn secure_server(folder: &TempDir, tls_flag: &str) -> (Mail, String) {
    let [certificate, key, users] =
        ["cert.pem", "key.pem", "users"].map(|name| folder.path().join(name).display().to_string());
    let made = clean_command(tool("openssl"))
        .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=lab".split(' '))
        .args(["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"])
        .args(["-out", &certificate, "-keyout", &key])
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    std::fs::write(&users, format!("driftd:{PASSWORD}\n")).unwrap();
    let arguments =
        ["--smtp-tls-cert", &certificate, "--smtp-tls-key", &key, "--smtp-auth-file", &users, tls_flag];
    (Mail::start_with(&arguments), format!("ca_file = '{certificate}'\n"))
}

#[tokio::test]
async fn a_mail_says_the_same_in_text_and_html() {
    let mail = Mail::start();
    Bench::new(&[&email(&mail.smtp_url())]).await.scan(&[simple("a")]).await;
    let [message] = mail.messages().try_into().unwrap();
    assert_eq!(
        message.subject,
        r#"[driftd] prod: [high] aws_instance.web["a"] was changed outside the code"#
    );
    assert_eq!(message.to, ["a@example.com", "b@example.com"]);
    for part in
        ["tags.Owner", "alice", "→", "bob", "driftd accept a", "/findings/a", "A deploy may be running."]
    {
        assert!(message.text.contains(part) && message.html.contains(part), "{part} in {message:?}");
    }
}

#[tokio::test]
async fn values_stay_text_in_headers_and_html() {
    let mail = Mail::start();
    Bench::new(&[&email(&mail.smtp_url())]).await.scan(&[drift("a", MARKUP, MARKUP)]).await;
    let [message] = mail.messages().try_into().unwrap();
    assert_eq!(message.to, ["a@example.com", "b@example.com"]);
    assert!(
        message.subject.contains(r"\r\nBcc: other@example.com") && message.subject.contains("utf-8?q?hi")
    );
    assert!(message.text.contains("<!channel> <b>&amp;"));
    assert!(!message.html.contains("<!channel>") && !message.html.contains("<b>&amp;"), "{}", message.html);
}

#[tokio::test]
async fn thousands_of_findings_make_one_mail_of_a_readable_size() {
    let mail = Mail::start();
    Bench::new(&[&email(&mail.smtp_url())]).await.scan(&many(2_000)).await;
    let [message] = mail.messages().try_into().unwrap();
    assert!(message.html.len() < 100_000 && message.html.contains("more. To list all"));
}

#[tokio::test]
async fn a_repeated_mail_keeps_its_message_id() {
    let mail = Mail::start();
    let bench = Bench::new(&[&email(&mail.smtp_url())]).await;
    bench.queue(&[simple("a")]).await;
    let claim = bench.claim(std::time::Duration::ZERO).await;
    bench.channels[0].send(&claim.delivery, &claim.alert, &mut Vec::new()).await.unwrap();
    bench.scan(&[]).await;
    let [first, repeated, all_clear] = mail.messages().try_into().unwrap();
    assert_eq!(first.message_id, repeated.message_id);
    assert_ne!(first.message_id, all_clear.message_id);
}

#[tokio::test]
async fn starttls_works_with_a_login_and_a_private_authority() {
    let folder = TempDir::new().unwrap();
    let (mail, trust) = secure_server(&folder, "--smtp-require-starttls");
    let server = email(&format!("{}?tls=required", mail.smtp_url())) + "username = 'driftd'\n";
    let settings = format!("{server}{trust}password = '{PASSWORD}'");

    channel("good", &settings).check().await.unwrap();
    let wrong = channel("wrong", &format!("{server}{trust}password = 'n0t-it'")).check().await.unwrap_err();
    assert!(wrong.to_string().contains("535") && !wrong.to_string().contains("n0t-it"), "{wrong}");
    let untrusted =
        channel("untrusted", &format!("{server}password = '{PASSWORD}'")).check().await.unwrap_err();
    assert!(untrusted.to_string().contains("certificate"), "{untrusted}");
    assert!(mail.messages().is_empty());

    Bench::new(&[&settings]).await.scan(&[simple("a")]).await;
    assert_eq!(mail.messages().len(), 1);
}

#[tokio::test]
async fn implicit_tls_works_with_the_login_in_the_url() {
    let folder = TempDir::new().unwrap();
    let (mail, trust) = secure_server(&folder, "--smtp-require-tls");
    let settings = email(&format!("smtps://driftd:p%40ss%2Fw0rd@{}", mail.smtp_address())) + &trust;
    Bench::new(&[&settings]).await.scan(&[simple("a")]).await;
    assert_eq!(mail.messages().len(), 1);
}

#[tokio::test]
async fn required_tls_never_falls_back_to_plain() {
    let mail = Mail::start();
    let bench = Bench::new(&[&email(&format!("{}?tls=required", mail.smtp_url()))]).await;
    bench.scan(&[simple("a")]).await;
    assert!(bench.status().await.error.unwrap().contains("STARTTLS"));
    assert!(mail.messages().is_empty());
}

#[tokio::test]
async fn one_rejected_recipient_does_not_cost_the_others_their_mail() {
    let mail = Mail::start_with(&["--smtp-allowed-recipients", "^b@"]);
    let bench = Bench::new(&[&email(&mail.smtp_url())]).await;
    bench.scan(&[simple("a")]).await;
    assert_eq!(mail.messages().len(), 1);
    assert!(bench.status().await.error.unwrap().contains("refused a@example.com"));
    assert!(bench.channels[0].check().await.is_err());
}

#[tokio::test]
async fn a_4xx_reply_is_retried_and_a_5xx_reply_is_not() {
    for (trigger, counts) in [("Recipient:451:100", (1, 0, 0)), ("Sender:550:100", (0, 0, 1))] {
        let mail = Mail::start_with(&["--enable-chaos", "--chaos-triggers", trigger]);
        let bench = Bench::new(&[&email(&mail.smtp_url())]).await;
        bench.scan(&[simple("a")]).await;
        assert_eq!(bench.counts().await, counts, "{trigger}");
    }
}
