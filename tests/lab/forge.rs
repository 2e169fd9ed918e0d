//! Stand-ins for GitHub and GitLab, with the repository `team/infra`: real git over HTTP, and as much of each API as
//! pull requests need. Paths, fields and statuses are those of GitHub's OpenAPI description and GitLab's manual.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Server, clean_command, run, tool};

const APP: &str = "4711";
const PERSON: &str = "person:own-password";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Github,
    GithubApp,
    Gitlab,
}

#[derive(Debug, Clone, Default)]
pub struct Pull {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub is_closed: bool,
    pub is_merged: bool,
    pub comments: Vec<String>,
}

/// What a request to open a pull request meets.
#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    /// A 403 that quotes the token.
    Forbidden,
    /// It is opened, and the answer is a 502.
    AnswerLost,
}

pub struct Forge {
    server: Server,
    contents: Shared,
}

pub struct Contents {
    pub pulls: Vec<Pull>,
    pub mishap: Option<Mishap>,
    kind: Kind,
    home: TempDir,
}

type Shared = Arc<Mutex<Contents>>;

impl Forge {
    /// An App is given it in exchange for its signature.
    pub const TOKEN: &str = "forge-token-5f1c0d9e77";

    pub fn start(kind: Kind) -> Forge {
        let home = TempDir::new().unwrap();
        let in_home = |mut command: std::process::Command, words: &str| {
            run(command.current_dir(home.path()).args(words.split(' '))).succeeds();
        };
        in_home(clean_command("git"), "init --bare --initial-branch=main team/infra.git");
        if kind == Kind::GithubApp {
            in_home(clean_command(tool("openssl")), "genrsa -traditional -out app.pem 2048");
            in_home(clean_command(tool("openssl")), "rsa -in app.pem -pubout -out public.pem");
        }
        let contents = Arc::new(Mutex::new(Contents { pulls: Vec::new(), mishap: None, kind, home }));
        Forge { server: Server::start(Router::new().fallback(serve).with_state(contents.clone())), contents }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// With a person's login in it.
    pub fn remote(&self) -> String {
        format!("http://{PERSON}@{}/team/infra.git", self.server.address())
    }

    /// Its `[[forge]]`.
    pub fn table(&self) -> String {
        let (contents, token) = (self.contents(), "token = { env = \"FORGE_TOKEN\" }".to_owned());
        let key = contents.home.path().join("app.pem");
        let (kind, login) = match contents.kind {
            Kind::Github => ("github", token),
            Kind::GithubApp => ("github", format!("app_id = {APP}\nprivate_key = {{ file = {key:?} }}")),
            Kind::Gitlab => ("gitlab", token),
        };
        format!("[[forge]]\nkind = {kind:?}\nurl = {:?}\n{login}\n", self.url())
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    pub fn pulls(&self) -> Vec<Pull> {
        self.contents().pulls.clone()
    }
}

async fn serve(
    State(shared): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut forge = shared.lock().unwrap();
    let prefix = if forge.kind == Kind::Gitlab { "/api/v4/" } else { "/api/v3/" };
    let Some(path) = uri.path().strip_prefix(prefix) else {
        return forge.git(&method, &uri, &headers, &body);
    };
    let bearer = header(&headers, "authorization").strip_prefix("Bearer ").unwrap_or_default();
    let query = serde_urlencoded::from_str(uri.query().unwrap_or_default()).unwrap();
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let (status, answer) = match (method.as_str(), path) {
        _ if header(&headers, "user-agent").is_empty() => (403, json!({ "message": "No User-Agent" })),
        ("GET", "repos/team/infra/installation") if forge.is_the_app(bearer) => (200, json!({ "id": 9 })),
        ("POST", "app/installations/9/access_tokens") if forge.is_the_app(bearer) => {
            let narrowest = json!({
                "repositories": ["infra"], "permissions": { "contents": "write", "pull_requests": "write" },
            });
            let granted = json!({ "token": Forge::TOKEN, "expires_at": "2100-01-01T00:00:00Z" });
            if body == narrowest { (201, granted) } else { (422, json!({ "message": "Not granted" })) }
        }
        _ if bearer != Forge::TOKEN => (401, json!({ "message": "Bad credentials" })),
        (method, path) => {
            forge.api(method, path, &query, &body).unwrap_or((404, json!({ "message": "Not Found" })))
        }
    };
    (StatusCode::from_u16(status).unwrap(), Json(answer)).into_response()
}

impl Contents {
    fn api(
        &mut self,
        method: &str,
        path: &str,
        query: &BTreeMap<String, String>,
        body: &Value,
    ) -> Option<(u16, Value)> {
        let is_gitlab = self.kind == Kind::Gitlab;
        let path = path.strip_prefix(if is_gitlab { "projects/team%2Finfra" } else { "repos/team/infra" })?;
        let parts: Vec<&str> = path.split('/').skip(1).collect();
        let place = parts.get(1).and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        let place = place.filter(|place| *place < self.pulls.len());
        let text = |field: &str| body[field].as_str().map(str::to_owned);
        let (head, base, description) = if is_gitlab {
            ("source_branch", "target_branch", "description")
        } else {
            ("head", "base", "body")
        };
        match (is_gitlab, method, parts.as_slice()) {
            (_, "GET", []) => Some((200, json!({ "id": 1 }))),
            (false, "GET", ["pulls"]) | (true, "GET", ["merge_requests"]) => {
                let is_listed = |place: &usize| {
                    let branch = &self.pulls[*place].branch;
                    let name = if is_gitlab { branch.clone() } else { format!("team:{branch}") };
                    query.get("state").is_none_or(|state| self.shown(*place)["state"] == *state)
                        && query.get(head).is_none_or(|wanted| *wanted == name)
                };
                Some((200, (0..self.pulls.len()).filter(is_listed).map(|place| self.shown(place)).collect()))
            }
            (false, "POST", ["pulls"]) | (true, "POST", ["merge_requests"]) => {
                let (branch, base, title, body) =
                    (text(head)?, text(base)?, text("title")?, text(description)?);
                Some(self.create(Pull { branch, base, title, body, ..Pull::default() }))
            }
            (false, "GET", ["pulls", _]) | (true, "GET", ["merge_requests", _]) => {
                Some((200, self.shown(place?)))
            }
            (false, "PATCH", ["pulls", _]) | (true, "PUT", ["merge_requests", _]) => {
                let pull = &mut self.pulls[place?];
                pull.title = text("title").unwrap_or(pull.title.clone());
                pull.body = text(description).unwrap_or(pull.body.clone());
                pull.is_closed |=
                    if is_gitlab { body["state_event"] == "close" } else { body["state"] == "closed" };
                Some((200, self.shown(place?)))
            }
            (false, "POST", ["issues", _, "comments"]) | (true, "POST", ["merge_requests", _, "notes"]) => {
                self.pulls[place?].comments.push(text("body")?);
                Some((201, json!({ "id": 1 })))
            }
            _ => None,
        }
    }

    fn create(&mut self, pull: Pull) -> (u16, Value) {
        let refusal = |message: &str| match self.kind {
            Kind::Gitlab => (409, json!({ "message": [message] })),
            _ => (
                422,
                json!({ "message": "Validation Failed", "errors": [{ "code": "custom", "message": message }] }),
            ),
        };
        if self.mishap == Some(Mishap::Forbidden) {
            return (403, json!({ "message": format!("Resource not accessible by {}", Forge::TOKEN) }));
        }
        if !self.home.path().join("team/infra.git/refs/heads").join(&pull.branch).exists() {
            return refusal("There is no such branch");
        }
        if self.pulls.iter().any(|other| other.branch == pull.branch && !other.is_closed && !other.is_merged)
        {
            return refusal("One is open already for this branch");
        }
        self.pulls.push(pull);
        if self.mishap.is_some() { (502, Value::Null) } else { (201, self.shown(self.pulls.len() - 1)) }
    }

    fn shown(&self, place: usize) -> Value {
        let Pull { branch, base, is_closed, is_merged, .. } = &self.pulls[place];
        if self.kind == Kind::Gitlab {
            let unmerged = if *is_closed { "closed" } else { "opened" };
            return json!({
                "id": 900 + place, "iid": place + 1, "state": if *is_merged { "merged" } else { unmerged },
                "source_branch": branch, "target_branch": base, "source_project_id": 1, "target_project_id": 1,
            });
        }
        json!({
            "id": 900 + place, "number": place + 1, "state": if *is_closed || *is_merged { "closed" } else { "open" },
            "merged_at": is_merged.then_some("2026-01-01T00:00:00Z"),
            "head": { "ref": branch, "repo": { "id": 1 } }, "base": { "ref": base, "repo": { "id": 1 } },
        })
    }

    fn is_the_app(&self, signed: &str) -> bool {
        let Ok(key) = std::fs::read(self.home.path().join("public.pem")) else { return false };
        let (key, now) = (DecodingKey::from_rsa_pem(&key).unwrap(), chrono::Utc::now().timestamp());
        jsonwebtoken::decode::<Value>(signed, &key, &Validation::new(Algorithm::RS256)).is_ok_and(|token| {
            let time = |claim: &str| token.claims[claim].as_i64().unwrap();
            token.claims["iss"] == APP && time("iat") <= now && time("exp") <= now + 600
        })
    }

    fn git(&self, method: &Method, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Response {
        let user = if self.kind == Kind::Gitlab { "oauth2" } else { "x-access-token" };
        let logins = [PERSON.to_owned(), format!("{user}:{}", Forge::TOKEN)];
        if logins
            .iter()
            .all(|login| header(headers, "authorization") != format!("Basic {}", STANDARD.encode(login)))
        {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"git\"")]).into_response();
        }
        let mut request = tempfile::NamedTempFile::new().unwrap();
        request.write_all(body).unwrap();
        let mut backend = clean_command("git");
        backend
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", self.home.path())
            .stdin(request.reopen().unwrap());
        backend.envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", user),
            ("REQUEST_METHOD", method.as_str()),
            ("PATH_INFO", uri.path()),
            ("QUERY_STRING", uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header(headers, "content-type")),
            ("HTTP_CONTENT_ENCODING", header(headers, "content-encoding")),
            ("GIT_PROTOCOL", header(headers, "git-protocol")),
        ]);
        let output = backend.stderr(Stdio::inherit()).output().unwrap().stdout;
        let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&output[..end]);
        let field = |name: &str| head.lines().find_map(|line| line.strip_prefix(name));
        let status = field("Status: ").map_or(StatusCode::OK, |status| status[..3].parse().unwrap());
        let kind = field("Content-Type: ").unwrap_or("text/plain").to_owned();
        (status, [("content-type", kind)], output[end + 4..].to_vec()).into_response()
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).map_or("", |value| value.to_str().unwrap())
}
