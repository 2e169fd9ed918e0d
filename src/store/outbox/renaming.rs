//! What the channels were told follows a state to its new name, so that nothing is announced twice and
//! each all-clear still goes out.

use super::{lock_record, save_record};
use crate::alert::{Record, Scope};
use crate::store::{StoreError, Transaction};

impl Transaction {
    pub async fn take_alerts_from(&mut self, former: &str) -> Result<(), StoreError> {
        let [own, former] = [&self.stack, former].map(|name| Scope::stack(name).to_string());
        let channels: Vec<String> =
            sqlx::query_scalar("SELECT channel FROM alert_records WHERE scope = $1 ORDER BY channel")
                .bind(&former)
                .fetch_all(&mut *self.sql)
                .await?;
        for channel in &channels {
            let mut record = lock_record(&mut self.sql, channel, &own).await?;
            record.take_in(lock_record(&mut self.sql, channel, &former).await?, &self.stack);
            save_record(&mut self.sql, channel, &own, &record).await?;
            save_record(&mut self.sql, channel, &former, &Record::default()).await?;
        }
        sqlx::query(
            "UPDATE alert_posts SET scope = $1
             WHERE scope = $2 AND channel NOT IN (SELECT channel FROM alert_posts WHERE scope = $1)",
        )
        .bind(&own)
        .bind(&former)
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }
}
