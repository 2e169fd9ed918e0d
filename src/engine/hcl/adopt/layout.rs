//! Where text goes in and comes out, so that it follows its neighbours and leaves their bytes alone.

use std::ops::Range;

use serde_json::{Map, Value};

use super::render::{Style, leading_blanks};
use crate::engine::hcl::declarations::RESERVED;
use crate::engine::hcl::syntax::{Member, Node};
use crate::engine::hcl::tokens::{Kind, comment_length};

/// A range of bytes and what takes its place.
pub type Splice = (Range<usize>, String);

/// The splices must not overlap. Those at one position keep their order.
pub fn spliced(text: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|(range, _)| range.start);
    let mut text = text.to_owned();
    for (range, replacement) in splices.into_iter().rev() {
        text.replace_range(range, &replacement);
    }
    text
}

pub fn replace(old: Node<'_>, value: &Value) -> Vec<Splice> {
    let is_inline = line_end_after(old, old.span().end).is_none() && !old.text().contains('\n');
    vec![(old.span(), Style { is_inline, ..style_at(old) }.value_like(old, value))]
}

pub fn add_element(list: Node<'_>, element: &Value) -> Vec<Splice> {
    let last = list.elements().and_then(|mut elements| elements.pop());
    append(list, last, true, |style| style.value(element))
}

pub fn add_member(object: Node<'_>, key: &str, value: &Value) -> Vec<Splice> {
    let last = object.members().last();
    append(object, last.map(|last| last.whole), object.is_json(), |style| {
        member(object, last, style, key, &style.value(value))
    })
}

/// Goes after the arguments that open the body.
pub fn add_argument(body: Node<'_>, name: &str, value: &Value) -> Vec<Splice> {
    if body.is_json() {
        add_member(body, name, value)
    } else {
        add_expression(body, name, |style| style.value(value))
    }
}

/// Adds an argument to a block or a whole file in the native syntax.
pub fn add_expression(body: Node<'_>, name: &str, expression: impl Fn(&Style) -> String) -> Vec<Splice> {
    if body.inside('{').is_none() {
        let (text, style) = (&body.document.text, style_at(body));
        let gap = if line_start(text, text.len()) == text.len() { "" } else { style.line_end };
        return vec![insert(text.len(), format!("{gap}{name} = {}{}", expression(&style), style.line_end))];
    }
    let opening = body.entries().into_iter().map_while(Node::as_member);
    let last = opening.filter(|argument| argument.key.text() != "depends_on").last();
    add_to_body(body, last.map(|last| last.whole), false, |style| {
        member(body, last, style, name, &expression(style))
    })
}

/// Goes after the blocks of its type, or else before `lifecycle` and the like.
pub fn add_block(body: Node<'_>, kind: &str, fields: &Map<String, Value>) -> Vec<Splice> {
    let entries = body.entries();
    let last_where = |wanted: &dyn Fn(&str) -> bool| {
        entries.iter().copied().rfind(|entry| entry.pieces().next().is_some_and(|name| wanted(name.text())))
    };
    let anchor = last_where(&|name| name == kind).or(last_where(&|name| !RESERVED.contains(&name)));
    add_to_body(body, anchor.or(entries.last().copied()), true, |style| style.block(kind, fields))
}

/// Declares a variable after the block `last`, and like it on one line or on several.
pub fn add_variable(last: Node<'_>, name: &str, default: &Value) -> Vec<Splice> {
    let style = Style { is_inline: true, ..style_at(last) };
    let (opening, default) =
        (format!("{}variable {} {{", style.new_line(), style.string(name)), style.value(default));
    let block = match last.text().contains('\n') {
        true => format!(
            "{}{opening}{}default = {default}{}}}",
            style.line_end,
            style.deeper().new_line(),
            style.new_line()
        ),
        false => format!("{opening} default = {default} }}"),
    };
    vec![insert(line_end_after(last, last.span().end).unwrap_or(last.span().end), block)]
}

/// Takes `entry` out of the body, object or list `container`, with its comma and the comment that ends its line.
pub fn remove(container: Node<'_>, entry: Node<'_>) -> Vec<Splice> {
    let text = &container.document.text;
    let (outer, span) = (container.span(), entry.span());
    let comma = comma_after(container, entry);
    let end = comma.as_ref().map_or(span.end, |comma| comma.end);
    // The last entry has no comma to take, so it takes the one before it.
    let before = pieces_inside(container).take_while(|piece| piece.span().end <= span.start).last();
    let spare_comma = before.filter(|piece| comma.is_none() && piece.text() == ",").map(Node::span);

    let line_start = line_start(text, span.start);
    let removed = match line_end_after(entry, end).filter(|_| text[line_start..span.start].trim().is_empty())
    {
        Some(line_end) => with_spare_blank_line(text, line_start..next_line(text, line_end)),
        None if text.get(outer.start + 1..outer.end - 1).map(str::trim) == Some(&text[span.start..end]) => {
            outer.start + 1..outer.end - 1
        }
        None if comma.is_some() && line_end_after(entry, end).is_none() => {
            span.start..end + leading_blanks(&text[end..]).len()
        }
        None => text[..span.start].trim_end_matches([' ', '\t']).len()..end,
    };
    spare_comma.into_iter().chain([removed]).map(|range| (range, String::new())).collect()
}

/// Adds an item to a list or an object, after `last`.
fn append(
    container: Node<'_>,
    last: Option<Node<'_>>,
    needs_comma: bool,
    item: impl Fn(&Style) -> String,
) -> Vec<Splice> {
    let comma = last.and_then(|last| comma_after(container, last));
    let opening = container.span().start + 1;
    let after = comma.as_ref().map(|comma| comma.end).or(last.map(|last| last.span().end)).unwrap_or(opening);
    let style = style_inside(container, last);
    let Some(line_end) = line_end_after(container, after) else {
        let item = item(&Style { is_inline: true, ..style });
        return vec![match last {
            Some(_) if comma.is_some() => insert(after, format!(" {item},")),
            Some(_) => insert(after, format!(", {item}")),
            None if container.text().starts_with("{}") => insert(after, format!(" {item} ")),
            None if container.text().starts_with('{') => insert(after, format!(" {item}")),
            None => insert(after, item),
        }];
    };
    let line = format!("{}{}{}", style.new_line(), item(&style), if comma.is_some() { "," } else { "" });
    let missing_comma = last.filter(|_| needs_comma && comma.is_none()).map(|last| match last.kind() {
        // Nothing may follow a heredoc's marker on its line.
        Some(Kind::Heredoc) => insert(line_end, format!("{},", style.new_line())),
        _ => insert(after, ",".to_owned()),
    });
    missing_comma.into_iter().chain([insert(line_end, line)]).collect()
}

/// Adds lines to a block's body, after `anchor` or else at the top.
fn add_to_body(
    body: Node<'_>,
    anchor: Option<Node<'_>>,
    set_apart: bool,
    item: impl Fn(&Style) -> String,
) -> Vec<Splice> {
    let text = &body.document.text;
    let (opening, closing) = (body.span().start + 1, body.span().end - 1);
    let lines = |style: &Style| {
        let gap = if set_apart && anchor.is_some() { style.line_end } else { "" };
        format!("{gap}{}{}", style.new_line(), item(style))
    };
    if let Some(line_end) = line_end_after(body, anchor.map_or(opening, |anchor| anchor.span().end)) {
        return vec![insert(
            line_end,
            lines(&style_inside(body, anchor.or(body.entries().first().copied()))),
        )];
    }
    // A block on one line has room for one argument only, so it is opened up.
    let (outer, inner) = (style_at(body), style_at(body).deeper());
    let kept = text[opening..closing].trim();
    let kept = if kept.is_empty() { String::new() } else { inner.new_line() + kept };
    vec![(opening..closing, format!("{kept}{}{}", lines(&inner), outer.new_line()))]
}

/// `key = value`, quoted, signed and aligned like `last`.
fn member(container: Node<'_>, last: Option<Member<'_>>, style: &Style, key: &str, value: &str) -> String {
    let Some(last) = last else { return format!("{}{}{value}", style.key(key), style.sign()) };

    let is_quoted_by_choice = last.key.string().is_some_and(|name| style.key(&name) == name);
    let key = if is_quoted_by_choice { style.string(key) } else { style.key(key) };
    let column = if style.is_inline || value.contains('\n') { None } else { aligned_column(container, last) };
    let padding = " ".repeat(column.unwrap_or(0).saturating_sub(key.chars().count() + 1));
    let sign = match around_sign(last) {
        around if around.starts_with(':') => ": ",
        around if around.trim() == ":" => " : ",
        _ => style.sign(),
    };
    format!("{key}{padding}{sign}{value}")
}

/// How far the sign of `last` is from its key's start, unless the author does not line signs up.
fn aligned_column(container: Node<'_>, last: Member<'_>) -> Option<usize> {
    let padding = |member: Member<'_>| leading_blanks(around_sign(member)).len();
    let column = |member: Member<'_>| padding(member) + member.key.text().chars().count();
    let previous = container.members().take_while(|member| member.key.span() != last.key.span()).last();
    let line_above = previous.filter(|previous| previous.key.line() + 1 == last.key.line());
    let is_aligned = match padding(last) {
        0 => false,
        1 => line_above.is_none_or(|above| column(above) == column(last)),
        _ => true,
    };
    (is_aligned && !last.whole.text().contains('\n')).then(|| column(last))
}

fn around_sign(member: Member<'_>) -> &str {
    &member.key.document.text[member.key.span().end..member.value.span().start]
}

pub fn insert(at: usize, text: String) -> Splice {
    (at..at, text)
}

/// The style of the line on which `node` starts.
pub fn style_at(node: Node<'_>) -> Style {
    let text = &node.document.text;
    let start = line_start(text, node.span().start);
    let indent = leading_blanks(&text[start..]).to_owned();
    let line_end = text[start..].find('\n').map(|length| start + length + 1).unwrap_or(start);
    Style {
        is_json: node.is_json(),
        has_templates: node.document.has_templates(),
        is_inline: false,
        line_end: if text[..line_end].ends_with("\r\n") { "\r\n" } else { "\n" },
        unit: if indent.contains('\t') { "\t" } else { "  " }.to_owned(),
        indent,
    }
}

/// The style for a new line between the brackets of `container`, next to `neighbour`.
fn style_inside(container: Node<'_>, neighbour: Option<Node<'_>>) -> Style {
    let outer = style_at(container);
    let Some(mut style) =
        neighbour.filter(|it| it.line() > container.line() && !follows_a_brace(*it)).map(style_at)
    else {
        return outer.deeper();
    };
    if let Some(unit) = style.indent.strip_prefix(&outer.indent).filter(|unit| !unit.is_empty()) {
        style.unit = unit.to_owned();
    }
    style
}

/// As in `}, {`, where `fmt` indents the line as the members are.
fn follows_a_brace(node: Node<'_>) -> bool {
    let (text, start) = (&node.document.text, node.span().start);
    text[line_start(text, start)..start].trim_start().starts_with('}')
}

fn pieces_inside(container: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    container.inside('{').or(container.inside('[')).into_iter().flat_map(Node::pieces)
}

fn comma_after(container: Node<'_>, entry: Node<'_>) -> Option<Range<usize>> {
    let next = pieces_inside(container).find(|piece| piece.span().start >= entry.span().end)?;
    (next.text() == ",").then(|| next.span())
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(first_line_start(text).min(at), |newline| newline + 1)
}

fn first_line_start(text: &str) -> usize {
    text.len() - text.trim_start_matches('\u{feff}').len()
}

fn next_line(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length + 1)
}

/// Where the line ends in the file of `node`, before any `\r`, if only blanks and comments follow `at`.
fn line_end_after(node: Node<'_>, mut at: usize) -> Option<usize> {
    let bytes = node.document.text.as_bytes();
    loop {
        at += match &bytes[at..] {
            [] => return Some(at),
            [b'\n', ..] => return Some(at - usize::from(bytes[..at].ends_with(b"\r"))),
            [b' ' | b'\t' | b'\r', ..] => 1,
            comment @ ([b'#', ..] | [b'/', b'/' | b'*', ..]) => comment_length(comment)?,
            _ => return None,
        };
    }
}

/// Widens whole `lines` by a blank line that would be left doubled, or next to a bracket.
fn with_spare_blank_line(text: &str, lines: Range<usize>) -> Range<usize> {
    let below = lines.end..next_line(text, lines.end);
    if lines.start == first_line_start(text) {
        return if text[below.clone()].trim().is_empty() { lines.start..below.end } else { lines };
    }
    let above = line_start(text, lines.start - 1)..lines.start;
    match (text[above.clone()].trim(), text[below.clone()].trim()) {
        ("", "" | "}" | "]") => above.start..lines.end,
        (line, "") if line.ends_with(['{', '[']) => lines.start..below.end,
        _ => lines,
    }
}
