//! `\*` and `\?` in a pattern, which stand for those very characters.
//!
//! The glob matcher knows no escapes, so such a character is swapped for a stand-in in the pattern and in
//! the text alike. The stand-ins are noncharacters, which Unicode keeps for this.

const STAND_INS: [(char, char); 2] = [('*', '\u{fdd0}'), ('?', '\u{fdd1}')];

/// A pattern that matches only `text`. Any backslash in `text` is doubled already, as in an HCL string.
pub fn escaped(text: &str) -> String {
    text.replace('*', r"\*").replace('?', r"\?")
}

/// The pattern, with a stand-in for each escaped wildcard.
pub fn read_escapes(pattern: &str) -> String {
    let swap = |part: &str| {
        let swap_one = |part: String, (wildcard, stand_in): (char, char)| {
            part.replace(&format!("\\{wildcard}"), &stand_in.to_string())
        };
        STAND_INS.into_iter().fold(part.to_owned(), swap_one)
    };
    pattern.split(r"\\").map(swap).collect::<Vec<_>>().join(r"\\")
}

/// Undoes [`read_escapes`].
pub fn write_escapes(pattern: &str) -> String {
    let swap = |text: String, (wildcard, stand_in)| text.replace(stand_in, &format!("\\{wildcard}"));
    STAND_INS.into_iter().fold(pattern.to_owned(), swap)
}

/// Text to hold against what [`read_escapes`] gave.
pub fn with_stand_ins(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.bytes().any(|byte| matches!(byte, b'*' | b'?')) {
        return text.into();
    }
    let swap =
        |text: String, (wildcard, stand_in): (char, char)| text.replace(wildcard, &stand_in.to_string());
    STAND_INS.into_iter().fold(text.to_owned(), swap).into()
}
