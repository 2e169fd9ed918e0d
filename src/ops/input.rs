//! The limit on text that people send from afar. What is stored ends up in terminals and alerts too.

use super::OpError;

const LONGEST_TEXT: usize = 2000;

pub fn check_text(name: &str, text: &str) -> Result<(), OpError> {
    if text.chars().count() > LONGEST_TEXT || text.contains(char::is_control) {
        return Err(OpError::BadInput(format!(
            "write `{name}` as one line of at most {LONGEST_TEXT} characters"
        )));
    }
    Ok(())
}

pub fn checked_reason(reason: Option<String>) -> Result<Option<String>, OpError> {
    let reason = reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    check_text("reason", reason.as_deref().unwrap_or_default()).map(|()| reason)
}
