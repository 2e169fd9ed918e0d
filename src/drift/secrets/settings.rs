//! Finds the named values in text: YAML, dotenv, INI, properties, TOML, XML and command lines.
//!
//! No parser would do. Nothing says which format a text has, it may be a template or cut off, and
//! every byte around a secret must be kept. Where the end of a value is in doubt, it is the later one.
//!
//! The patterns that every scan uses avoid Unicode's `\w`, which costs a daemon up to a megabyte for each.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use crate::drift::model::finding::MASK;

/// Between two elements of a list, comments included.
pub(super) const IN_BRACKETS: &str = r"[ \t]*,(?:\s+#.*\n)*\s*";
pub(super) const IN_YAML_LIST: &str = r"(?:[ \t]+#.*|[ \t]*\r?)\n(?:\s*#.*\n)*\s*- +";

/// A name with the sign that follows it, or a call's first argument, a flag or a tag.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?-u)[\w.-]+(?:\[[\w.-]*\])*(?:\\?["'])?\]?(?u:[ \t\xA0])*(?::=|=>|[=:])"#,
        r#"|\(["'][\w.-]+["'][ \t]*,"#,
        r#"|\B--?[A-Za-z][\w.-]*"#,
        r#"|<[\w.:-]*\w(?:>|[ \t]+\b)"#,
    ))
});
/// What may stand between the start of a line and its first name.
static LEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\x{FEFF}?[ \t]*(?:[#;]+[ \t]*|//[ \t]*|- +|(?:export|set|ENV|ARG) +)*"#));
/// `requirepass x`, and `db.password:x`.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:([A-Za-z][[:word:][:^ascii:].-]*)[ \t]+|([[:word:][:^ascii:].-]+):)("[^"]*"|'[^']*'|[^\s=:]\S*)(?:[ \t]+#.*)?\s*$"#,
    )
});
/// YAML's `? name`, with `: value` on the next line.
static EXPLICIT_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^([ \t]*)\? +["']?([^\s"']+)["']?[ \t]*\r?\n[ \t]*:[ \t]*"#));
static SECTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[+([[:word:][:^ascii:].-]+)\]+\s*$"));
/// Between a flag and its value: in a shell, in a list in brackets, or in a list of YAML.
static AFTER_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r#"^(?:(?:\\?["'])?(?:{IN_BRACKETS}|{IN_YAML_LIST})|(?:[ \t]|\\\r?\n)+)"#))
});
/// What YAML allows on a key's line when the value is on the next ones: an anchor, a tag and a comment.
static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[&!]\S*\s*)*(?:#.*)?\s*$"));
/// In braces, a value may come after comments and line breaks.
static BLANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\s*\s# .*\n)*\s*"));
/// The rest of a tag that has attributes, unless it closes itself.
static ATTRIBUTES: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^<>]*[^<>/]>"));
static NEXT_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[ \t]+(?:--?[A-Za-z]|[\w.]+=)"));
static NEXT_PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[;&,][[:word:]. -]{1,40}="));
/// How the names of a connection string's other fields begin. Anything else after a semicolon may be more of a password.
const FIELD_NAMES: &str = concat!(
    "server|host|port|addr|database|db|data ?source|initial|user|uid|pwd|password|pool|min|max|encrypt|trust|ssl|tls",
    "|connect|command|timeout|integrated|persist|multi|driver|provider|dsn|application|auth|endpoint|account|shared",
    "|entity|default|char|schema|search|warehouse|role|region"
);
static NEXT_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"(?i-u)^;[ \t]*(?:(?:{FIELD_NAMES})[\w ]{{0,30}}=|[;\r\n]|\\[nr"]|["'](?:[\s,;)\]}}]|$)|</|$)"#
    ))
});
/// A field that only a connection string has.
static CONNECTION_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)(?:^|(?u:[^[:word:]-]))(?:server|host|database|data ?source|driver|dsn|uid|user ?id) ?=")
});
static HEREDOC: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^<<-?['"]?(\w+)['"]?\r?\n"#));

/// A name in a text, and where its value starts.
pub struct Setting<'t> {
    text: &'t str,
    pub name: &'t str,
    pub name_at: usize,
    pub value_at: usize,
    /// Of the name, in its line.
    pub column: usize,
    /// Whether its line is a comment.
    pub is_comment: bool,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `name: value`, first on its line.
    Block,
    /// `{name: value, …}`.
    Flow,
    /// `name=value`, first on its line.
    Line,
    /// `…;name=value;…`.
    Field,
    /// `name=value` or `--name value`, among other words.
    Word,
    /// `"name: value"`, inside this quote.
    Quoted(char),
    /// `<name>value</name>`.
    Element,
    /// `[name]`, and the lines under it.
    Section,
}

/// In the order of the text. One may lie in another's value.
pub fn settings(text: &str) -> Vec<Setting<'_>> {
    let mut found = Vec::new();
    if !text.contains(['=', ' ', '\t', '\n', '<', '"', '(']) {
        return found;
    }
    let has_lines = text.contains('\n');
    if !has_lines && !text.contains(['=', ':', '-', '<', '(', '[']) {
        return found;
    }
    let mut line_at = 0;
    for line in text.split_inclusive('\n') {
        let lead = LEAD.find(line).map_or(0, |lead| lead.end());
        let is_comment = line[..lead].contains('#');
        if line.contains('?')
            && let Some(key) = EXPLICIT_KEY.captures(&text[line_at..])
            && let Some(name) = key.get(2)
        {
            let (name_at, value_at, column) = (line_at + name.start(), line_at + key[0].len(), key[1].len());
            found.push(Setting {
                text,
                name: name.as_str(),
                name_at,
                value_at,
                column,
                is_comment,
                form: Form::Block,
            });
        }
        let mut add = |name: Range<usize>, value_at: usize, form| {
            let (name_at, column, value_at) = (line_at + name.start, name.start, line_at + value_at);
            let column = column - usize::from(line[..column].ends_with(['"', '\'']));
            let name = line[name].trim_start_matches('-');
            found.push(Setting { text, name, name_at, value_at, column, is_comment, form });
        };
        if line.starts_with('[')
            && let Some(name) = SECTION.captures(line).and_then(|section| section.get(1))
        {
            add(name.range(), line.len(), Form::Section);
        } else if has_lines
            && BARE.is_match(&line[lead..])
            && let Some(bare) = BARE.captures(&line[lead..])
            && let (Some(name), Some(value)) = (bare.get(1).or(bare.get(2)), bare.get(3))
            && !value.as_str().starts_with("//")
        {
            add(lead + name.start()..lead + name.end(), lead + value.start(), Form::Line);
        }
        let is_connection_string = line.contains(';') && CONNECTION_FIELD.is_match(line);
        for named in NAME.find_iter(line) {
            if let Some((name, value_at, mut form)) = read(&text[line_at..], line.len(), lead, named.range())
            {
                if is_connection_string
                    && form == Form::Word
                    && named.as_str().ends_with('=')
                    && !named.as_str().starts_with('-')
                {
                    form = Form::Field;
                }
                add(name.clone(), value_at, form);
                // In `db[password]=`, the index is a name too.
                let indexes = line[name.end..named.end()].rsplit_once('[');
                if let Some((before, rest)) = indexes
                    && let Some((index, _)) = rest.split_once(']')
                    && index.starts_with(char::is_alphabetic)
                {
                    let start = name.end + before.len() + 1;
                    add(start..start + index.len(), value_at, form);
                }
            }
        }
        line_at += line.len();
    }
    found
}

/// The name, the start of the value and the form, for one match of [`NAME`]. `text` starts with its line.
fn read(
    text: &str,
    line_length: usize,
    lead: usize,
    named: Range<usize>,
) -> Option<(Range<usize>, usize, Form)> {
    let (matched, after) = (&text[named.clone()], &text[named.end..]);
    if matched.starts_with('<') {
        let attributes = if matched.ends_with('>') { 0 } else { ATTRIBUTES.find(after)?.end() };
        let name = named.start + 1..named.start + matched.trim_end_matches(['>', ' ', '\t']).len();
        return Some((name, named.end + attributes, Form::Element));
    }
    // `define('DB_PASSWORD', 'x')`.
    if let Some(quoted) = matched.strip_prefix('(') {
        let name = named.start + 2..named.start + quoted.trim_end_matches([',', ' ', '\t']).len();
        let value = after.trim_start();
        return value.starts_with(['"', '\'']).then_some((name, text.len() - value.len(), Form::Word));
    }
    let length = matched.find(|c: char| !(c.is_alphanumeric() || "_.-".contains(c))).unwrap_or(matched.len());
    let (name, sign) = (named.start..named.start + length, &matched[length..]);
    if sign.is_empty() {
        let gap = AFTER_FLAG.find(after)?;
        let form = match gap.as_str() {
            gap if gap.ends_with("- ") => Form::Line,
            gap if gap.contains(',') => Form::Flow,
            _ => Form::Word,
        };
        let next = after[gap.end()..].trim_start_matches(['"', '\'', '\\']);
        return (!is_flag(next)).then_some((name, named.end + gap.end(), form));
    }
    let is_quoted = sign.contains(['"', '\'']);
    let before = &text[lead.min(name.start)..name.start];
    let before = if is_quoted { before.trim_end_matches(['"', '\'', '\\']) } else { before };
    let gap = after.len() - after.trim_start_matches([' ', '\t', '\u{a0}']).len();
    let previous = before.chars().last();
    let form = match previous {
        _ if sign.ends_with(':')
            && !(is_quoted || after.is_empty() || after.starts_with(char::is_whitespace)) =>
        {
            return None;
        }
        None if sign.ends_with(':') => Form::Block,
        None => Form::Line,
        Some(quote @ ('"' | '\'')) if !is_quoted => Form::Quoted(quote),
        _ if sign.ends_with(':') && (is_quoted || before.trim_end().ends_with(['{', '[', ','])) => Form::Flow,
        // The next line of a text that is itself in a string.
        Some('\\') if matched.starts_with('n') => {
            return Some((name.start + 1..name.end, named.end + gap, Form::Quoted('"')));
        }
        _ if sign.ends_with(':') && after[gap..].starts_with(['"', '\'']) => Form::Word,
        // A name of a few words, unless this is prose.
        _ if sign.ends_with(':') => {
            let is_one_word = text[named.end..line_length].split_whitespace().nth(1).is_none();
            let is_key = text[..line_length].ends_with('\n') && before.split_whitespace().nth(2).is_none();
            (is_one_word || is_key).then_some(Form::Block)?
        }
        Some(';') => Form::Field,
        // A name of several words, in an INI file.
        _ if sign.starts_with(' ') && before.chars().all(|c| c.is_alphanumeric() || c == ' ') => Form::Line,
        _ => Form::Word,
    };
    let gap = if form == Form::Flow { BLANK.find(after).map_or(gap, |blank| blank.end()) } else { gap };
    // In a shell, `name= next` sets nothing.
    (form != Form::Word || sign != "=" || gap == 0).then_some((name, named.end + gap, form))
}

/// Whether the text starts with `--name` or `-n`, as against a value that starts with a dash.
pub fn is_flag(text: &str) -> bool {
    let word = text.split(|c: char| !(c.is_alphanumeric() || c == '-')).next().unwrap_or_default();
    word.starts_with("--") || (word.starts_with('-') && word.len() <= 2)
}

impl Setting<'_> {
    /// Without the white space around it. It is empty if there is none.
    pub fn value(&self) -> Range<usize> {
        let rest = &self.text[self.value_at..];
        let enclosed = if matches!(self.form, Form::Element | Form::Section) { 0 } else { enclosed(rest) };
        let tail = &rest[enclosed..];
        let line = || tail.lines().next().unwrap_or_default();
        let until = |ends: &dyn Fn(char, &str) -> bool| {
            let end = tail.char_indices().find(|(at, c)| *c == '\n' || ends(*c, &tail[*at..]));
            end.map_or(tail.len(), |(at, _)| at)
        };
        let length = match self.form {
            Form::Block => self.with_continuation(tail, line().len()),
            Form::Flow => until(&|c, _| ",}]".contains(c)),
            Form::Line => {
                let is_shell = !self.text[..self.value_at].ends_with([' ', '\t']);
                match until(&|c, from| is_shell && c == ' ' && NEXT_ARGUMENT.is_match(from)) {
                    // After a semicolon, it is more of a connection string's password.
                    end if tail[..end].ends_with(';') => self.with_continuation(tail, line().len()),
                    end if end < line().len() => end,
                    _ => self.with_continuation(tail, line().len()),
                }
            }
            Form::Field if enclosed > 0 && tail.starts_with(';') => 0,
            Form::Field if tail.strip_prefix(MASK).is_some_and(|rest| rest.starts_with(';')) => MASK.len(),
            Form::Field => until(&|c, from| c == ';' && NEXT_FIELD.is_match(from)),
            Form::Word if enclosed > 0 => until(&|c, _| c.is_whitespace() || ",;]})".contains(c)),
            Form::Word if self.text[self.name_at..].starts_with('-') => until(&|c, _| c.is_whitespace()),
            Form::Word => until(&|c, from| c.is_whitespace() || NEXT_PAIR.is_match(from)),
            Form::Quoted(quote) if enclosed == 0 || !rest.starts_with(quote) => closing(tail, quote, true),
            Form::Quoted(_) => until(&|c, _| c.is_whitespace()),
            Form::Element if tail.trim_start().starts_with("<![CDATA[") => {
                tail.find("]]>").map_or(tail.len(), |at| at + 3)
            }
            Form::Element => tail.find('<').filter(|at| tail[*at..].starts_with("</")).unwrap_or(0),
            Form::Section if tail.starts_with('[') => 0,
            Form::Section => tail.find("\n[").unwrap_or(tail.len()),
        };
        let value = rest[..enclosed + length].trim_end();
        let start = self.value_at + value.len() - value.trim_start().len();
        start..self.value_at + value.len()
    }

    /// The value without its quotes, or its block's header.
    pub fn content(&self) -> &str {
        let value = &self.text[self.value()];
        let block = value.split_once('\n').filter(|(header, _)| header.starts_with(['|', '>']));
        block
            .map_or(value, |(_, lines)| lines)
            .trim_matches(|c: char| c.is_whitespace() || "\"'\\".contains(c))
    }

    /// Whether the value holds further settings, as against being one text.
    pub fn is_group(&self) -> bool {
        let rest = &self.text[self.value_at..];
        let has_header =
            || self.text[self.value()].split_once('\n').is_some_and(|(line, _)| HEADER.is_match(line));
        self.form == Form::Section
            || rest.starts_with(['{', '[', '\r', '\n'])
            || (self.form == Form::Block && has_header())
    }

    /// A value goes on in lines that are indented further, after a backslash, and in a list under it.
    fn with_continuation(&self, tail: &str, mut end: usize) -> usize {
        let takes_list = self.form == Form::Block
            && self.value_at + tail.len() == self.text.len()
            && HEADER.is_match(&tail[..end]);
        let mut at = end;
        for line in tail[end..].split_inclusive('\n') {
            let content = line.trim_start();
            let indent = line.len() - content.len();
            let is_item = takes_list && indent == self.column && content.starts_with("- ");
            // A comment ends nothing, however it is indented.
            let is_outer_comment = takes_list && indent <= self.column && content.starts_with('#');
            if !content.is_empty() && !is_outer_comment {
                if !(indent > self.column || is_item || tail[..end].trim_end().ends_with('\\')) {
                    break;
                }
                end = at + line.len();
            }
            at += line.len();
        }
        end
    }
}

/// The length of the string, heredoc or brackets that `text` starts with. What is left open runs to the end.
pub(super) fn enclosed(text: &str) -> usize {
    for mark in ["\"\"\"", "'''", "\\\""] {
        if let Some(inside) = text.strip_prefix(mark) {
            return inside.find(mark).map_or(text.len(), |at| at + 2 * mark.len());
        }
    }
    if let Some((_, [word])) = HEREDOC.captures(text).map(|heredoc| heredoc.extract()) {
        let lines = text.split_inclusive('\n').take_while(|line| line.trim() != word);
        return lines.map(str::len).sum();
    }
    match text.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) => (closing(&text[1..], quote, false) + 2).min(text.len()),
        Some('[' | '{') => bracketed(text),
        _ => 0,
    }
}

/// Where the quote is closed, or else the end of the text, or of the line.
fn closing(text: &str, quote: char, in_line: bool) -> usize {
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        let is_doubled = character == '\'' && characters.peek().is_some_and(|(_, next)| *next == '\'');
        if (character == '\\' && quote == '"') || (character == quote && is_doubled) {
            characters.next();
        } else if character == quote || (in_line && character == '\n') {
            return at;
        }
    }
    text.len()
}

fn bracketed(text: &str) -> usize {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(character) = text[at..].chars().next() {
        at += character.len_utf8();
        match character {
            '"' | '\'' => at = (at + closing(&text[at..], character, false) + 1).min(text.len()),
            '[' | '{' => depth += 1,
            ']' | '}' if depth <= 1 => return at,
            ']' | '}' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
