use super::bench::*;
use crate::lab::oauth_mail::{CLIENT_SECRET, MAILBOX, OAuthMail, REFRESH_TOKEN};

const AS_ITSELF: &str = "scope = 'https://outlook.office365.com/.default'";

fn settings(mail: &OAuthMail, grant: &str) -> String {
    format!(
        "kind = 'email'\nsmtp_url = '{}'\nfrom = 'driftd <{MAILBOX}>'\nto = 'a@example.com'\nehlo_name = 'drift.example.com'\n\
         [oauth]\ntoken_url = '{}'\nclient_id = 'app'\nclient_secret = '{CLIENT_SECRET}'\n{grant}",
        mail.smtp_url,
        mail.token_url()
    )
}

#[tokio::test]
async fn a_token_is_kept_until_it_is_revoked_or_about_to_run_out() {
    for grant in [AS_ITSELF.to_owned(), format!("refresh_token = '{REFRESH_TOKEN}'")] {
        let mail = OAuthMail::start().await;
        let bench = Bench::new(&[&settings(&mail, &grant)]).await;
        let mails_and_tokens = async |findings| {
            bench.scan(&many(findings)).await;
            let provider = mail.provider();
            (provider.mails, provider.grants.len())
        };
        assert_eq!([mails_and_tokens(1).await, mails_and_tokens(2).await], [(1, 1), (2, 1)]);
        mail.provider().valid = None;
        mail.provider().expires_in = 60;
        assert_eq!([mails_and_tokens(3).await, mails_and_tokens(4).await], [(3, 2), (4, 3)]);
        assert_eq!(
            mail.provider().greetings,
            ["drift.example.com"; 5],
            "only the revoked one was tried in vain"
        );
    }
}

#[tokio::test]
async fn a_refusal_names_the_fix_and_no_secret() {
    let mail = OAuthMail::start().await;
    let good = settings(&mail, AS_ITSELF);
    channel("good", &good).check().await.unwrap();
    for (settings, expected) in [
        (good.replace(CLIENT_SECRET, "old-s3cret"), "invalid_client (AADSTS7000215): check oauth.client_id"),
        (settings(&mail, ""), "check oauth.scope"),
        (settings(&mail, "refresh_token = 'old-s3cret'"), "oauth.refresh_token has expired"),
        (format!("username = 'other@example.com'\n{good}"), "Not accepted: user=other@example.com"),
    ] {
        let error = channel("bad", &settings).check().await.unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("s3cret"), "{error}");
    }
    assert_eq!(mail.provider().mails, 0);
}
