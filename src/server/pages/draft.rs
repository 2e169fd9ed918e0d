//! What somebody had typed into a form, so that it outlasts a refusal or a login.

use url::form_urlencoded;

use super::links::link;

/// The fields that a page fills in again from its query.
const KEPT: [&str; 7] = ["id", "reason", "for", "recreate", "replace", "overwrite_secrets", "remove"];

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
