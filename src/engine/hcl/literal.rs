//! The values of expressions that need no evaluation.

use serde_json::Value;

use super::syntax::Node;
use super::tokens::Kind;
use crate::graph::quoted::read_quoted;

/// Anything nested deeper counts as an expression, which bounds the recursion here.
const DEPTH_LIMIT: usize = 64;

impl<'a> Node<'a> {
    /// The text of a label or a key: a bare word, a number, or a string without templates.
    pub fn name(self) -> Option<String> {
        match self.kind() {
            Some(Kind::Word | Kind::Number) => Some(self.text().to_owned()),
            _ => self.string(),
        }
    }

    /// The value of a string or heredoc without templates.
    pub fn string(self) -> Option<String> {
        let node = self.without_parentheses();
        let text = node.text();
        match node.kind()? {
            Kind::Quoted if node.is_json() => without_templates(&serde_json::from_str::<String>(text).ok()?),
            Kind::Quoted => without_templates(text).and(read_quoted(text)).map(|(value, _)| value),
            Kind::Heredoc => without_templates(&heredoc_content(text)?),
            _ => None,
        }
    }

    /// The lines of a heredoc and where in the file they start, if they are a JSON object or list.
    pub fn json_content(self) -> Option<(usize, &'a str)> {
        let text = Some(self.text()).filter(|_| self.kind() == Some(Kind::Heredoc))?;
        let lines = text.find('\n')? + 1..text.rfind('\n')?;
        let content = text.get(lines.clone())?;
        let value: Value = serde_json::from_str(content).ok()?;
        (value.is_object() || value.is_array()).then(|| (self.span().start + lines.start, content))
    }

    /// The value, if it is literal throughout.
    pub fn literal(self) -> Option<Value> {
        self.literal_within(DEPTH_LIMIT)
    }

    /// Whether it is a literal that the engine converts to `true`.
    pub fn is_true(self) -> bool {
        self.literal().is_some_and(|value| value == true || value == "true" || value == "1")
    }

    fn literal_within(self, depth: usize) -> Option<Value> {
        let node = self.without_parentheses();
        let depth = depth.checked_sub(1)?;
        if let Some(elements) = node.elements() {
            return elements.into_iter().map(|element| element.literal_within(depth)).collect();
        }
        if let Some(members) = node.object() {
            let pairs = members.iter().map(|it| Some((it.key.name()?, it.value.literal_within(depth)?)));
            return pairs.collect::<Option<_>>().map(Value::Object);
        }
        match node.kind() {
            Some(Kind::Quoted | Kind::Heredoc) => node.string().map(Value::String),
            _ => serde_json::from_str(node.text()).ok(),
        }
    }
}

/// Doubles the sign of each `${` and `%{`, so that the engine reads no template.
pub fn escape_templates(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

/// Resolves `$${` and `%%{`; none if a real `${` or `%{` is there.
fn without_templates(mut text: &str) -> Option<String> {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once('{') {
        let is_escaped = before.ends_with("$$") || before.ends_with("%%");
        if !is_escaped && before.ends_with(['$', '%']) {
            return None;
        }
        plain.push_str(&before[..before.len() - usize::from(is_escaped)]);
        plain.push('{');
        text = after;
    }
    Some(plain + text)
}

pub fn heredoc_content(text: &str) -> Option<String> {
    let content = &text[text.find('\n')? + 1..=text.rfind('\n')?];
    if !text.starts_with("<<-") {
        return Some(content.to_owned());
    }
    let lines = || content.split_inclusive('\n');
    let margin = |line: &str| {
        (!line.trim().is_empty()).then(|| line.bytes().take_while(|b| b" \t".contains(b)).count())
    };
    let common = lines().filter_map(margin).min().unwrap_or(0);
    Some(lines().map(|line| if margin(line).is_some() { &line[common..] } else { line }).collect())
}
