//! The children that managed objects are known to have, against which a new one shows.

use super::rows::Cell;
use super::session::Session;
use super::{StoreError, Transaction};
use crate::drift::judge::Judgement;
use crate::drift::model::addition::{Family, KnownChildren};

impl Transaction {
    pub async fn store_known_children(&mut self, judgement: &Judgement) -> Result<(), StoreError> {
        let row = |family: &Family, children: &str| {
            [&self.stack, &family.parent, &family.kind, children].map(Cell::text)
        };
        let rows = |known: &KnownChildren| {
            let joined =
                |marks| Vec::from_iter(marks).into_iter().map(String::as_str).collect::<Vec<_>>().join(" ");
            Vec::from_iter(known.iter().map(|(family, marks)| row(family, &joined(marks))))
        };
        // Two resources can manage one object, and a statement may write a row only once.
        let listed = rows(&judgement.known_children.values().flat_map(Clone::clone).collect());
        let accepted = rows(&judgement.accepted_children);
        let gone =
            judgement.departed_parents.iter().map(|parent| [&self.stack, parent].map(Cell::text)).collect();
        self.execute_for_rows(
            "DELETE FROM known_children WHERE (stack, parent) IN (SELECT column1, column2 FROM (VALUES {rows}) AS gone)",
            gone,
        )
        .await?;
        self.execute_for_rows(
            "INSERT INTO known_children VALUES {rows}
             ON CONFLICT (stack, parent, kind) DO UPDATE SET children = excluded.children",
            listed,
        )
        .await?;
        self.execute_for_rows(
            "INSERT INTO known_children VALUES {rows}
             ON CONFLICT (stack, parent, kind) DO UPDATE SET children = known_children.children || ' ' || excluded.children",
            accepted,
        )
        .await
    }
}

pub(super) async fn known_children(
    connection: &mut Session,
    stack: &str,
) -> Result<KnownChildren, StoreError> {
    let query = "SELECT parent, kind, children FROM known_children WHERE stack = $1";
    let rows: Vec<(String, String, String)> = sqlx::query_as(query).bind(stack).fetch_all(connection).await?;
    let read = |(parent, kind, children): (_, _, String)| {
        (Family { parent, kind }, children.split_whitespace().map(str::to_owned).collect())
    };
    Ok(rows.into_iter().map(read).collect())
}
