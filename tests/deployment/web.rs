//! Requests to a daemon on loopback.

pub struct Server {
    pub port: u16,
}

impl Server {
    /// The status and the body. The status is 0 if nothing listens.
    pub fn get(&self, path: &str, token: Option<&str>) -> (u16, String) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let answer = runtime.block_on(async {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
            let mut request = client.get(format!("http://127.0.0.1:{}{path}", self.port));
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.ok()?;
            Some((response.status().as_u16(), response.text().await.ok()?))
        });
        answer.unwrap_or_default()
    }

    pub fn status(&self, path: &str) -> u16 {
        self.get(path, None).0
    }
}
