//! Giving open findings their terms where they have none: after an upgrade, and after resealing.

use super::terms::Indexed;
use crate::drift::model::finding::Finding;
use crate::drift::model::stored;
use crate::store::rows::Cell;
use crate::store::{Store, StoreError, Transaction};

impl Store {
    pub(in crate::store) async fn index_findings(&self) -> Result<(), StoreError> {
        let index = if self.is_postgres { "" } else { "INDEXED BY findings_without_terms" };
        let query = format!("SELECT DISTINCT stack FROM findings {index} WHERE closed_at = 0 AND terms = ''");
        let stacks: Vec<String> =
            sqlx::query_scalar(sqlx::AssertSqlSafe(query)).fetch_all(&self.pool).await?;
        for stack in stacks {
            let mut transaction = self.begin(&stack).await?;
            transaction.index_findings().await?;
            transaction.commit().await?;
        }
        Ok(())
    }
}

impl Transaction {
    /// Works out the terms of all its open findings anew. A damaged one gets none, and fails where it is read.
    pub(in crate::store) async fn index_findings(&mut self) -> Result<(), StoreError> {
        let open: Vec<(String, String)> =
            sqlx::query_as("SELECT id, finding FROM findings WHERE closed_at = 0 AND stack = $1")
                .bind(&self.stack)
                .fetch_all(&mut *self.sql)
                .await?;
        let row = |(id, text): (String, String)| {
            let Indexed { cloud, changed_by, terms, precedence } =
                Indexed::of(&stored::from_text::<Finding>(&text).ok()?);
            Some([
                Cell::Text(id),
                Cell::Text(cloud),
                Cell::Text(changed_by),
                Cell::Text(terms),
                Cell::Integer(precedence),
            ])
        };
        self.execute_for_rows(
            "UPDATE findings SET cloud = fresh.column2, changed_by = fresh.column3, terms = fresh.column4,
                 precedence = fresh.column5
             FROM (VALUES {rows}) AS fresh WHERE id = fresh.column1",
            open.into_iter().filter_map(row).collect(),
        )
        .await
    }
}
