//! A daemon that serves, with a token of each role, and a plain HTTP client for it.

use std::sync::LazyLock;

use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::lab::site::Site;
use crate::lab::{Daemon, Driftd, free_port, wait_for};

pub const VIEWER: &str = "secret-of-the-viewer";
pub const OPERATOR: &str = "secret-of-the-operator";
pub const OTHER_OPERATOR: &str = "secret-of-another-operator";
pub const PIPELINE: &str = "secret-of-the-pipeline";
/// Continues a stack's table, so that only its first scan comes unasked.
pub const YEARLY: &str = "schedule = \"0 0 1 1 *\"\n";

pub struct Served {
    pub daemon: Daemon,
    pub url: String,
}

/// A browser on its way back from the stand-in provider.
#[derive(Clone)]
pub struct Trip {
    pub cookie: String,
    /// A path with its query.
    pub callback: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Served {
    /// Waits for the first scan. `more` is more of the configuration.
    pub fn site(site: &Site, more: &str) -> Served {
        let port = free_port();
        site.configure(&format!("{YEARLY}{more}\n{}{}", server(port), tokens()));
        let served = Served::start(site, port);
        served.wait_for_json("/stacks/prod", |stack| {
            !stack["status"].is_null() && stack["scanning_by"].is_null()
        });
        served
    }

    /// With no stack.
    pub fn bare(driftd: &Driftd, more: &str) -> Served {
        let port = free_port();
        driftd.configure(&format!("{}{more}", server(port)));
        Served::start(driftd, port)
    }

    pub fn start(driftd: &Driftd, port: u16) -> Served {
        let mut daemon = driftd.daemon();
        daemon.wait_until("the port", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        Served { daemon, url: format!("http://127.0.0.1:{port}") }
    }

    pub fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        send(method, &format!("{}{path}", self.url), headers, body)
    }

    pub fn with_token(&self, token: &str, method: &str, path: &str, body: &str) -> Reply {
        self.send(method, path, &[("authorization", &format!("Bearer {token}"))], body)
    }

    /// As the operator, under `/api/v1`.
    pub fn api(&self, method: &str, path: &str, body: &str) -> Reply {
        self.with_token(OPERATOR, method, &format!("/api/v1{path}"), body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.api("GET", path, "").is(200).json()
    }

    #[track_caller]
    pub fn wait_for_json(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(path, || Some(self.get(path)).filter(&holds))
    }

    #[track_caller]
    pub fn id_of(&self, address: &str) -> String {
        self.get(&format!("/findings?group=drift&q={address}"))["findings"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Gives the value for a `Cookie` header.
    #[track_caller]
    pub fn log_in(&self, token: &str) -> String {
        self.send("POST", "/login", &[], &format!("token={token}")).cookie()
    }

    /// Begins single sign-on. `next` is encoded for a query.
    #[track_caller]
    pub fn set_out(&self, next: &str) -> Trip {
        let away = self.send("GET", &format!("/login/sso?next={next}"), &[], "").is(303);
        let back = send("GET", away.header("location"), &[], "").is(303);
        let back = url::Url::parse(back.header("location")).unwrap();
        Trip { cookie: away.cookie(), callback: back[url::Position::BeforePath..].to_owned() }
    }

    pub fn come_back(&self, trip: &Trip) -> Reply {
        self.send("GET", &trip.callback, &[("cookie", &trip.cookie)], "")
    }

    /// What this login's forms carry.
    pub fn form_key(&self, cookie: &str) -> String {
        let page = self.send("GET", "/activity", &[("cookie", cookie)], "").is(200).text;
        page.split("name=\"key\" value=\"").nth(1).unwrap().split('"').next().unwrap().to_owned()
    }
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Reply {
        assert_eq!(self.status, status, "{}", self.text.rsplit("</head>").next().unwrap());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Reply {
        assert!(self.text.contains(words), "no {words:?} in {}", self.text.rsplit("</head>").next().unwrap());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    /// Of a redirect, for a `Cookie` header.
    #[track_caller]
    pub fn cookie(self) -> String {
        self.is(303).header("set-cookie").split(';').next().unwrap().to_owned()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

pub fn server(port: u16) -> String {
    format!("[server]\nlisten = \"127.0.0.1:{port}\"\nurl = \"http://127.0.0.1:{port}\"\n")
}

pub fn tokens() -> String {
    let all = [
        ("wall", VIEWER, "view"),
        ("oncall", OPERATOR, "operate"),
        ("backup", OTHER_OPERATOR, "operate"),
        ("ci", PIPELINE, "deploy"),
    ];
    all.map(|(name, secret, role)| {
        format!("[[token]]\nname = {name:?}\nsecret = {secret:?}\nrole = {role:?}\n")
    })
    .concat()
}

/// It follows no redirect and keeps no cookie.
pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0);
        client.redirect(reqwest::redirect::Policy::none()).build().unwrap()
    });
    let request = CLIENT.request(method.parse().unwrap(), url).body(body.to_owned());
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply { status, headers, text: response.text().await.unwrap() }
    })
}
