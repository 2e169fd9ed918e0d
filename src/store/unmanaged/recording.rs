//! Storing what a list gave, batch by batch. A run that dies between two leaves nothing wrong: an object is
//! removed, and a baseline is set, only after the last.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;

use super::{BATCH, urgency};
use crate::drift::model::attribution::{Attribution, ChangedBy};
use crate::drift::model::unmanaged::{Coverage, Earlier, Judged, List, Place, Unmanaged};
use crate::store::rows::{Cell, optional_text, optional_time, time};
use crate::store::search::terms;
use crate::store::{Store, StoreError, Transaction};

/// One listing on its way into the database. It stores nothing more once another run has a later one.
pub struct Recording<'a> {
    store: &'a Store,
    list: &'a List,
    key: String,
    began_at: DateTime<Utc>,
    keeps_exposure: bool,
}

impl Store {
    /// `began_at` is just before the cloud was asked.
    pub fn recording<'a>(&'a self, list: &'a List, began_at: DateTime<Utc>) -> Recording<'a> {
        Recording { store: self, list, key: list.key(), began_at, keeps_exposure: false }
    }

    /// The objects that the list is known to have, less those that await their author. None if it has no baseline yet.
    pub async fn settled_objects(&self, list: &List) -> Result<Option<BTreeSet<String>>, StoreError> {
        let baseline = sqlx::query("SELECT list FROM unmanaged_lists WHERE list = $1 AND complete_at <> 0");
        if baseline.bind(list.key()).fetch_optional(&self.pool).await?.is_none() {
            return Ok(None);
        }
        let query =
            "SELECT id, CASE is_new WHEN 1 THEN object ELSE '' END FROM listed_objects WHERE list = $1";
        let mut rows = sqlx::query_as::<_, (String, String)>(query).bind(list.key()).fetch(&self.pool);
        let mut ids = BTreeSet::new();
        while let Some((id, new)) = rows.try_next().await? {
            if new.is_empty() || !serde_json::from_str::<Unmanaged>(&new)?.awaits_author() {
                ids.insert(id);
            }
        }
        Ok(Some(ids))
    }

    /// A new object, with the last time that it is known not to have existed.
    pub async fn new_object(&self, id: &str) -> Result<Option<(Unmanaged, DateTime<Utc>)>, StoreError> {
        let query =
            sqlx::query_as("SELECT object, absent_at FROM listed_objects WHERE id = $1 AND is_new = 1");
        let row: Option<(String, i64)> = query.bind(id).fetch_optional(&self.pool).await?;
        row.map(|(object, absent_at)| Ok((serde_json::from_str(&object)?, time(absent_at)))).transpose()
    }

    /// An author that is known already stays, if this look found none.
    pub async fn store_makers(
        &self,
        id: &str,
        makers: Vec<ChangedBy>,
        attribution: Attribution,
    ) -> Result<(), StoreError> {
        let mut transaction = self.begin_unmanaged().await?;
        let stored = transaction.earlier(&[id]).await?.remove(id).and_then(|earlier| earlier.object);
        if let Some(mut object) = stored.filter(|object| object.changed_by.is_empty() || !makers.is_empty()) {
            (object.changed_by, object.attribution) = (makers, Some(attribution));
            sqlx::query("UPDATE listed_objects SET object = $2, terms = $3 WHERE id = $1")
                .bind(id)
                .bind(serde_json::to_string(&object)?)
                .bind(terms_of(&object))
                .execute(&mut *transaction.sql)
                .await?;
        }
        transaction.commit().await
    }

    /// The lists that there are of this stack's objects' children.
    pub async fn lists_of_children(&self, stack: &str) -> Result<Vec<List>, StoreError> {
        let rows: Vec<(String, String, String, String)> = sqlx::query_as(
            "SELECT provider, account, region, resource_type FROM unmanaged_lists WHERE children_of = $1",
        )
        .bind(stack)
        .fetch_all(&self.pool)
        .await?;
        let list = |(provider, account, region, resource_type)| List {
            place: Place { provider, account, region: optional_text(region) },
            resource_type,
            children_of: Some(stack.to_owned()),
        };
        Ok(rows.into_iter().map(list).collect())
    }
}

impl Recording<'_> {
    /// For a listing that could not tell whether an object is still exposed.
    pub fn keeping_exposure(self, keeps_exposure: bool) -> Self {
        Recording { keeps_exposure, ..self }
    }

    /// At most [`BATCH`] at a time.
    pub async fn add(&self, batch: Vec<Judged>) -> Result<(), StoreError> {
        let Some((mut transaction, complete_at)) = self.begin().await? else { return Ok(()) };
        let has_baseline = complete_at.is_some() && self.list.children_of.is_none();
        // A list can give an object twice, and a statement may write a row only once.
        let batch: BTreeMap<String, Judged> =
            batch.into_iter().map(|one| (one.id().to_owned(), one)).collect();
        let unmanaged = batch.values().filter_map(Judged::object).map(|object| object.id.as_str());
        let mut earlier = transaction.earlier(&Vec::from_iter(unmanaged)).await?;
        let mut rows = Vec::new();
        for (id, mut judged) in batch {
            if let Judged::Unmanaged(object) = &mut judged {
                let earlier = earlier.remove(&id);
                if let Some(known) =
                    earlier.as_ref().and_then(|it| it.object.as_ref()).filter(|_| self.keeps_exposure)
                {
                    object.keep_exposure_of(known);
                }
                object.remember(earlier, has_baseline);
            }
            let object = judged.object();
            let standing = match &judged {
                Judged::Managed { .. } => "managed",
                Judged::Child { .. } => "child",
                Judged::Unmanaged(object) if object.hidden => "hidden",
                Judged::Unmanaged(_) => "unmanaged",
            };
            rows.push([
                Cell::Text(id),
                Cell::text(&self.key),
                Cell::text(standing),
                Cell::Integer(self.began_at.timestamp_millis()),
                Cell::Integer(object.map_or(self.began_at, |object| object.first_seen).timestamp_millis()),
                Cell::Integer(complete_at.map_or(0, |at| at.timestamp_millis())),
                Cell::Integer(object.is_some_and(|object| object.new).into()),
                Cell::Integer(urgency(object.and_then(|object| object.severity))),
                Cell::text(&self.list.resource_type),
                Cell::text(object.map_or("", |object| &object.stack)),
                Cell::Text(object.map(terms_of).unwrap_or_default()),
                Cell::Text(object.map(serde_json::to_string).transpose()?.unwrap_or_default()),
            ]);
        }
        transaction
            .execute_for_rows(
                "INSERT INTO listed_objects VALUES {rows} ON CONFLICT (id) DO UPDATE SET list = excluded.list,
                     standing = excluded.standing, seen_at = excluded.seen_at, is_new = excluded.is_new,
                     urgency = excluded.urgency, stack = excluded.stack, terms = excluded.terms, object = excluded.object",
                rows,
            )
            .await?;
        transaction.commit().await
    }

    /// For a list that is unchecked, and yet as whole as it gets.
    pub async fn take_as_baseline(&self) -> Result<(), StoreError> {
        let Some((mut transaction, _)) = self.begin().await? else { return Ok(()) };
        let update = sqlx::query("UPDATE unmanaged_lists SET complete_at = $2 WHERE list = $1");
        update.bind(&self.key).bind(self.began_at.timestamp_millis()).execute(&mut *transaction.sql).await?;
        transaction.commit().await
    }

    /// Unless the list is `unchecked`, removes the objects that it lacked, and makes it the baseline.
    pub async fn finish(self, unchecked: Option<&str>) -> Result<Coverage, StoreError> {
        let began_at = self.began_at.timestamp_millis();
        while unchecked.is_none() && self.remove_some_of_the_missing().await? {}
        if let Some((mut transaction, _)) = self.begin().await? {
            sqlx::query(
                "UPDATE unmanaged_lists SET unchecked = $2, complete_at = CASE WHEN $2 = '' THEN $3 ELSE complete_at END,
                     managed = (SELECT COUNT(*) FROM listed_objects WHERE list = $1 AND standing = 'managed'),
                     unmanaged = (SELECT COUNT(*) FROM listed_objects WHERE list = $1 AND standing = 'unmanaged'),
                     hidden = (SELECT COUNT(*) FROM listed_objects WHERE list = $1 AND standing = 'hidden')
                 WHERE list = $1",
            )
            .bind(&self.key)
            .bind(unchecked.unwrap_or_default().replace('\0', " "))
            .bind(began_at)
            .execute(&mut *transaction.sql)
            .await?;
            transaction.commit().await?;
        }
        let counts = sqlx::query_as("SELECT managed, unmanaged, hidden FROM unmanaged_lists WHERE list = $1");
        let (managed, unmanaged, hidden): (i64, i64, i64) =
            counts.bind(&self.key).fetch_one(&self.store.pool).await?;
        Ok(Coverage {
            place: self.list.place.clone(),
            resource_type: self.list.resource_type.clone(),
            managed: managed.unsigned_abs(),
            unmanaged: unmanaged.unsigned_abs(),
            hidden: hidden.unsigned_abs(),
            unchecked: unchecked.map(str::to_owned),
            listed_at: self.began_at,
        })
    }

    /// Whether there may be more.
    async fn remove_some_of_the_missing(&self) -> Result<bool, StoreError> {
        let Some((mut transaction, _)) = self.begin().await? else { return Ok(false) };
        let removed = sqlx::query(
            "DELETE FROM listed_objects WHERE id IN (SELECT id FROM listed_objects WHERE list = $1 AND seen_at <> $2 LIMIT $3)",
        )
        .bind(&self.key)
        .bind(self.began_at.timestamp_millis())
        .bind(BATCH as i64)
        .execute(&mut *transaction.sql)
        .await?;
        transaction.commit().await?;
        Ok(removed.rows_affected() == BATCH as u64)
    }

    /// With the time of the last complete listing. None if a later listing is stored, unless the clock has been set back.
    async fn begin(&self) -> Result<Option<(Transaction, Option<DateTime<Utc>>)>, StoreError> {
        let List { place, resource_type, children_of } = self.list;
        let mut transaction = self.store.begin_unmanaged().await?;
        let complete_at: Vec<i64> = sqlx::query_scalar(
            "INSERT INTO unmanaged_lists (list, provider, account, region, resource_type, children_of, listed_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (list) DO UPDATE SET listed_at = $7
                 WHERE unmanaged_lists.listed_at <= $7 OR unmanaged_lists.listed_at > (SELECT now_ms FROM clock)
             RETURNING complete_at",
        )
        .bind(&self.key)
        .bind(&place.provider)
        .bind(&place.account)
        .bind(place.region.as_deref().unwrap_or_default())
        .bind(resource_type)
        .bind(children_of.as_deref().unwrap_or_default())
        .bind(self.began_at.timestamp_millis())
        .fetch_all(&mut *transaction.sql)
        .await?;
        Ok(complete_at.first().map(|at| (transaction, optional_time(*at))))
    }
}

impl Transaction {
    async fn earlier(&mut self, ids: &[&str]) -> Result<BTreeMap<String, Earlier>, StoreError> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let places: Vec<String> = (1..=ids.len()).map(|position| format!("${position}")).collect();
        let query =
            format!("SELECT id, first_seen, object FROM listed_objects WHERE id IN ({})", places.join(", "));
        let query = ids.iter().fold(sqlx::query_as(AssertSqlSafe(query)), |query, id| query.bind(*id));
        let rows: Vec<(String, i64, String)> = query.fetch_all(&mut *self.sql).await?;
        let read = |(id, first_seen, object): (String, i64, String)| {
            let object = optional_text(object).map(|object| serde_json::from_str(&object)).transpose()?;
            Ok((id, Earlier { first_seen: time(first_seen), object }))
        };
        rows.into_iter().map(read).collect()
    }
}

fn terms_of(object: &Unmanaged) -> String {
    let cloud = &object.cloud;
    let place = [&cloud.id, &cloud.arn, &cloud.account, &cloud.region].into_iter().flatten();
    let people = object.changed_by.iter().flat_map(|call| std::iter::once(&call.who).chain(&call.role));
    terms([&object.name, &object.resource_type].into_iter().chain(place).chain(people))
}
