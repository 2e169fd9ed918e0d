//! The pull requests of each state, and whose turn it is to look after them.

use sqlx::Any;

use super::leases::Lease;
use super::{Store, StoreError, Transaction};
use crate::drift::pull_request::PullRequest;

impl Store {
    pub async fn pull_requests(&self, stack: &str) -> Result<Vec<PullRequest>, StoreError> {
        pull_requests(&self.pool, stack).await
    }

    /// None while another has it. It is no lock: scans and applies do not wait for it.
    pub async fn take_pull_request_lease(
        &self,
        stack: &str,
        holder: &str,
        process: &str,
    ) -> Result<Option<Lease>, StoreError> {
        let mut transaction = self.begin(stack).await?;
        let granted = transaction.take_sole_lease("pull_requests", holder, process).await?;
        transaction.commit().await?;
        Ok(granted.map(|token| self.keep_renewing(token)))
    }
}

impl Transaction {
    pub async fn pull_requests(&mut self) -> Result<Vec<PullRequest>, StoreError> {
        pull_requests(&mut *self.sql, &self.stack).await
    }

    pub async fn store_pull_request(&mut self, pull_request: &PullRequest) -> Result<(), StoreError> {
        self.confirm_primary().await?;
        sqlx::query(
            "INSERT INTO pull_requests (stack, name, record) VALUES ($1, $2, $3)
             ON CONFLICT (stack, name) DO UPDATE SET record = excluded.record",
        )
        .bind(&self.stack)
        .bind(pull_request.key())
        .bind(serde_json::to_string(pull_request)?)
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    pub async fn forget_pull_request(&mut self, pull_request: &PullRequest) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM pull_requests WHERE stack = $1 AND name = $2")
            .bind(&self.stack)
            .bind(pull_request.key())
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }
}

async fn pull_requests(
    connection: impl sqlx::Executor<'_, Database = Any>,
    stack: &str,
) -> Result<Vec<PullRequest>, StoreError> {
    let query = sqlx::query_scalar("SELECT record FROM pull_requests WHERE stack = $1 ORDER BY name");
    let records: Vec<String> = query.bind(stack).fetch_all(connection).await?;
    records.iter().map(|record| Ok(serde_json::from_str(record)?)).collect()
}
