//! What somebody had typed into a form, so that it outlasts a refusal or a login.

use url::form_urlencoded;

use super::links::link;

/// The fields that a page fills in again from its query.
const KEPT: [&str; 7] = ["id", "reason", "for", "recreate", "replace", "overwrite_secrets", "remove"];

/// It is read from a form or a query, whatever is wrong with that.
#[derive(Default)]
pub struct Draft {
    pub ids: Vec<String>,
    pub reason: String,
    /// Set for a hold, whose form the reason then belongs to.
    pub span: Option<String>,
    /// The names of the boxes.
    pub ticked: Vec<String>,
    /// The query of the list that the form was under.
    pub list: String,
}

impl Draft {
    pub fn of(form: &[u8]) -> Draft {
        let mut draft = Draft::default();
        for (name, value) in form_urlencoded::parse(form) {
            let value = value.replace(char::is_control, " ");
            match &*name {
                "id" => draft.ids.push(value),
                "reason" => draft.reason = value,
                "for" => draft.span = Some(value),
                "list" => draft.list = value,
                name if KEPT.contains(&name) => draft.ticked.push(name.to_owned()),
                _ => {}
            }
        }
        draft
    }

    pub fn is_ticked(&self, name: &str) -> bool {
        self.ticked.iter().any(|ticked| ticked == name)
    }
}

/// The page that has the form which was posted to `path`, with the form's input in its query.
pub fn way_back(path: &str, form: &[u8]) -> String {
    let fields = Vec::from_iter(form_urlencoded::parse(form));
    let kept = fields.iter().filter(|(name, value)| KEPT.contains(&&**name) && !value.is_empty()).cloned();
    match path.split('/').collect::<Vec<_>>()[..] {
        ["", "answers"] => {
            let list = fields.iter().find(|(name, _)| name == "list").map_or("", |(_, query)| query);
            link("/findings", &Vec::from_iter(form_urlencoded::parse(list.as_bytes()).chain(kept)))
        }
        ["", kind @ ("findings" | "proposals" | "stacks"), name, _] => {
            link(&format!("/{kind}/{name}"), &Vec::from_iter(kept))
        }
        _ => "/".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_back_has_the_input_and_neither_the_key_nor_the_button() {
        for (path, form, expected) in [
            ("/findings/3fa/answer", "key=k&reason=a+%26+b&answer=revert", "/findings/3fa?reason=a+%26+b"),
            ("/findings/3fa/hold", "key=k&for=1d&reason=", "/findings/3fa?for=1d"),
            ("/answers", "list=q%3Dssh&id=a&id=b&remove=true", "/findings?q=ssh&id=a&id=b&remove=true"),
            ("/proposals/p/apply", "key=k", "/proposals/p"),
            ("//evil.test/a/b", "", "/"),
        ] {
            assert_eq!(way_back(path, form.as_bytes()), expected);
        }
    }
}
