//! The pull requests of one repository. GitLab calls them merge requests, and Gitea mostly speaks as GitHub does.

use reqwest::{Method, StatusCode};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::ForgeError;
use super::http::Api;
use crate::config::forge::{ForgeKind, Project};
use crate::drift::model::answers::PullRequestLink;
use crate::drift::pull_request::OnForge;
use crate::render::pull_request::Description;

/// Of Gitea's open pull requests, which it cannot be asked to filter.
const MOST_PAGES: usize = 100;

pub struct Pulls {
    api: Api,
    project: Project,
}

impl Pulls {
    pub fn new(project: &Project, token: SecretString) -> Result<Pulls, ForgeError> {
        Ok(Pulls { api: Api::new(&project.forge, token)?, project: project.clone() })
    }

    /// Fails unless the token reaches the repository.
    pub async fn check(&self) -> Result<(), ForgeError> {
        let doing = format!("read {}", self.project.path);
        let repository = self.api.ask(Method::GET, &self.repository(), None, &doing).await?;
        repository["id"].as_u64().map(drop).ok_or_else(|| self.api.unreadable())
    }

    /// One that was deleted counts as closed.
    pub async fn state_of(&self, number: u64) -> Result<OnForge, ForgeError> {
        let reply = self.api.call(Method::GET, &self.one(number), None).await?;
        if reply.status == StatusCode::NOT_FOUND {
            // A token that has lost its access gets the same answer.
            self.api.ask(Method::GET, &self.all(), None, "list the pull requests").await?;
            return Ok(OnForge::Closed);
        }
        let pull = self.api.accept(reply, "read the pull request")?;
        match pull["state"].as_str() {
            Some("merged") => Ok(OnForge::Merged),
            Some("closed") if pull["merged"] == true || pull["merged_at"].is_string() => Ok(OnForge::Merged),
            Some("closed") => Ok(OnForge::Closed),
            Some("open" | "opened" | "locked") => Ok(OnForge::Open),
            _ => Err(self.api.unreadable()),
        }
    }

    /// The open one from this branch. A fork's branch of the same name is another's.
    pub async fn find(&self, branch: &str) -> Result<Option<PullRequestLink>, ForgeError> {
        let owner = self.project.path.split('/').next().unwrap_or_default();
        let is_wanted = |pull: &&Value| match self.kind() {
            ForgeKind::Gitlab => {
                pull["source_branch"] == branch && pull["source_project_id"] == pull["target_project_id"]
            }
            _ => pull["head"]["ref"] == branch && pull["head"]["repo"]["id"] == pull["base"]["repo"]["id"],
        };
        for page in 1..=MOST_PAGES {
            let query = match self.kind() {
                ForgeKind::Github => format!("state=open&head={owner}:{branch}"),
                ForgeKind::Gitlab => format!("state=opened&source_branch={branch}"),
                ForgeKind::Gitea => format!("state=open&limit=50&page={page}"),
            };
            let path = format!("{}?{query}", self.all());
            let listed = self.api.ask(Method::GET, &path, None, "list the pull requests").await?;
            let listed = listed.as_array().ok_or_else(|| self.api.unreadable())?;
            if let Some(pull) = listed.iter().find(is_wanted) {
                return self.link(pull).map(Some);
            }
            if listed.is_empty() || self.kind() != ForgeKind::Gitea {
                break;
            }
        }
        Ok(None)
    }

    /// Where somebody else was quicker, it gives theirs, and false.
    pub async fn create(
        &self,
        (branch, base): (&str, &str),
        Description { title, body }: &Description,
    ) -> Result<(PullRequestLink, bool), ForgeError> {
        let wanted = match self.kind() {
            ForgeKind::Gitlab => {
                json!({ "source_branch": branch, "target_branch": base, "title": title, "description": body })
            }
            _ => json!({ "head": branch, "base": base, "title": title, "body": body }),
        };
        let reply = self.api.call(Method::POST, &self.all(), Some(wanted)).await?;
        if matches!(reply.status.as_u16(), 409 | 422)
            && let Some(duplicate) = self.find(branch).await?
        {
            return Ok((duplicate, false));
        }
        Ok((self.link(&self.api.accept(reply, "open the pull request")?)?, true))
    }

    pub async fn describe(
        &self,
        number: u64,
        Description { title, body }: &Description,
    ) -> Result<(), ForgeError> {
        let of_gitlab = json!({ "title": title, "description": body });
        self.change(number, json!({ "title": title, "body": body }), of_gitlab).await
    }

    pub async fn close(&self, number: u64) -> Result<(), ForgeError> {
        self.change(number, json!({ "state": "closed" }), json!({ "state_event": "close" })).await
    }

    pub async fn comment(&self, number: u64, text: &str) -> Result<(), ForgeError> {
        let path = match self.kind() {
            ForgeKind::Gitlab => format!("{}/notes", self.one(number)),
            _ => format!("{}/issues/{number}/comments", self.repository()),
        };
        let comment = Some(json!({ "body": text }));
        self.api.ask(Method::POST, &path, comment, "comment on the pull request").await.map(drop)
    }

    /// What a finding links to until its pull request has a number.
    pub fn link_to_branch(&self, branch: &str) -> PullRequestLink {
        let page = match self.kind() {
            ForgeKind::Github => "tree",
            ForgeKind::Gitlab => "-/tree",
            ForgeKind::Gitea => "src/branch",
        };
        PullRequestLink { url: format!("{}/{page}/{branch}", self.project.url()), number: 0 }
    }

    async fn change(&self, number: u64, usual: Value, of_gitlab: Value) -> Result<(), ForgeError> {
        let (method, change) =
            if self.kind() == ForgeKind::Gitlab { (Method::PUT, of_gitlab) } else { (Method::PATCH, usual) };
        self.api.ask(method, &self.one(number), Some(change), "change the pull request").await.map(drop)
    }

    /// The address is made here, because pages and alerts link to it.
    fn link(&self, pull: &Value) -> Result<PullRequestLink, ForgeError> {
        let (field, page) = match self.kind() {
            ForgeKind::Github => ("number", "pull"),
            ForgeKind::Gitlab => ("iid", "-/merge_requests"),
            ForgeKind::Gitea => ("number", "pulls"),
        };
        let number = pull[field].as_u64().ok_or_else(|| self.api.unreadable())?;
        Ok(PullRequestLink { url: format!("{}/{page}/{number}", self.project.url()), number })
    }

    fn kind(&self) -> ForgeKind {
        self.project.forge.kind
    }

    fn repository(&self) -> String {
        match self.kind() {
            ForgeKind::Gitlab => format!("projects/{}", self.project.path.replace('/', "%2F")),
            _ => format!("repos/{}", self.project.path),
        }
    }

    fn all(&self) -> String {
        let name = if self.kind() == ForgeKind::Gitlab { "merge_requests" } else { "pulls" };
        format!("{}/{name}", self.repository())
    }

    fn one(&self, number: u64) -> String {
        format!("{}/{number}", self.all())
    }
}
