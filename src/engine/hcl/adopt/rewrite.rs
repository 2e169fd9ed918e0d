//! Follows an edit's path through bodies, objects and lists, and decides the next move.
//!
//! A move is one small change to the text, or smaller edits to make instead. Setting a whole map or list
//! becomes edits of its parts, so the parts that stay keep their comments.

use serde_json::{Map, Value};

use super::elements::{self, Found, is_padding, same_value, value_of};
use super::layout::{self, Splice};
use super::program::values::decoded;
use super::render::as_blocks;
use super::{Edit, NotAdoptable, Obstacle};
use crate::drift::model::path::Step;
use crate::engine::hcl::declarations::RESERVED;
use crate::engine::hcl::syntax::{Block, Node};
use crate::engine::hcl::tokens::Kind;

/// Both parts are empty when the code already agrees with the edit.
#[derive(Default)]
pub struct Move {
    pub splices: Vec<Splice>,
    /// To be made afterwards, in this order.
    pub then: Vec<Edit>,
}

type Decision = Result<Move, NotAdoptable>;

/// The body that wins for the edit's attribute, and the move to make in it. `bodies` are in merging order.
pub fn next_move<'a>(bodies: &[Node<'a>], edit: &Edit) -> Result<(Node<'a>, Move), NotAdoptable> {
    let name = edit.path().attribute();
    let mut setting = bodies.iter().copied().filter(|body| {
        body.member(name).is_some()
            || !body.blocks(name, 0).is_empty()
            || dynamic_block(*body, name).is_some()
    });
    let last = setting.next_back();
    let (is_set, winner) = (last.is_some(), last.or(bodies.first().copied()));
    let body = winner.ok_or_else(|| NotAdoptable::NotDeclared(edit.path().to_string()))?;
    if name.is_empty() || RESERVED.contains(&name) {
        return Err(Obstacle::DifferentShape.at(body));
    }
    // Elements that are left, or a list that is written out, say it already.
    if matches!(edit, Edit::KeepEmpty { .. }) && is_set {
        return Ok((body, Move::default()));
    }
    // Taking an attribute out of an override would uncover the value under it.
    if setting.next().is_some() && matches!(edit, Edit::Set { value: None, .. }) {
        match (body.member(name), body.blocks(name, 0).as_slice(), edit.path().0.as_slice()) {
            (Some(argument), _, [_]) => {
                literal(argument.value)?;
                return Ok((body, splice(layout::replace(argument.value, &Value::Null))));
            }
            (None, [only], [_, Step::Index(0)]) => return Err(Obstacle::LastOverride.at(only.whole)),
            _ => {}
        }
    }
    Ok((body, in_body(body, &edit.path().0, edit)?))
}

fn in_body(body: Node<'_>, path: &[Step], edit: &Edit) -> Decision {
    let [Step::Key(name), rest @ ..] = path else {
        return match (path, edit) {
            ([], Edit::Set { value: Some(Value::Object(fields)), .. }) => {
                set_fields(body, fields, true, edit)
            }
            _ => Err(Obstacle::DifferentShape.at(body)),
        };
    };
    if let Some(dynamic) = dynamic_block(body, name) {
        return Err(Obstacle::DynamicBlock.at(dynamic));
    }
    if body.is_json() || body.member(name).is_some() {
        return in_members(body, name, rest, edit);
    }
    let blocks = body.blocks(name, 0);
    if !blocks.is_empty() {
        return in_blocks(body, name, &blocks, rest, edit);
    }
    let Some(value) = new_value(body, rest, edit)? else { return Ok(Move::default()) };
    let Some(blocks) = as_blocks(&value) else { return Ok(splice(layout::add_argument(body, name, &value))) };
    let others = blocks.iter().enumerate().skip(1);
    let then =
        others.map(|(index, fields)| Edit::set(edit.path().index(index), Some(&(*fields).clone().into())));
    Ok(Move { splices: layout::add_block(body, name, blocks[0]), then: then.collect() })
}

fn in_blocks(body: Node<'_>, kind: &str, blocks: &[Block<'_>], path: &[Step], edit: &Edit) -> Decision {
    let bodies: Vec<_> = blocks.iter().map(|block| block.body).collect();
    let add = |value: &Value| match value {
        Value::Object(fields) => Ok(splice(layout::add_block(body, kind, fields))),
        _ => Err(Obstacle::DifferentShape.at(body)),
    };
    match (path, edit) {
        ([Step::Index(index), rest @ ..], _) => match (blocks.get(*index), rest, edit) {
            (Some(block), [], Edit::Set { value: None, .. }) => {
                literal(block.body)?;
                Ok(splice(layout::remove(body, block.whole)))
            }
            (Some(block), ..) => in_body(block.body, rest, edit),
            (None, ..) => past_the_end(body, *index - blocks.len(), rest, edit, add),
        },
        ([], Edit::AddElement { element, .. }) if !elements::contains(&bodies, element) => add(element),
        ([], Edit::AddElement { .. }) => Ok(Move::default()),
        ([], Edit::RemoveElement { element, .. }) => remove_element(bodies[0], &bodies, element, edit),
        ([], Edit::Set { value: None, .. }) => Ok(set_elements(&bodies, &[], edit)),
        ([], Edit::Set { value: Some(Value::Array(values)), .. }) => Ok(set_elements(&bodies, values, edit)),
        // A block that the schema allows only once may have no index in its path.
        _ if blocks.len() == 1 => in_body(bodies[0], path, edit),
        _ => Err(Obstacle::DifferentShape.at(bodies[0])),
    }
}

/// `container` is an object, or a body that has this argument.
fn in_members(container: Node<'_>, key: &str, rest: &[Step], edit: &Edit) -> Decision {
    let Some(member) = container.member(key) else {
        if let Some(computed) = container.members().find(|member| member.key.name().is_none()) {
            return Err(not_literal(computed.key));
        }
        let value = new_value(container, rest, edit)?;
        return Ok(splice(value.map(|value| layout::add_member(container, key, &value)).unwrap_or_default()));
    };
    let is_lone_json_block = member.value.is_json() && member.value.object().is_some();
    let is_whole = rest.is_empty() || (is_lone_json_block && rest == [Step::Index(0)]);
    if !is_whole || !matches!(edit, Edit::Set { value: None, .. }) {
        return in_expression(member.value, rest, edit);
    }
    literal(member.value)?;
    let is_repeated =
        container.members().filter(|other| other.key.name().as_deref() == Some(key)).count() > 1;
    Ok(Move {
        splices: layout::remove(container, member.whole),
        then: Vec::from_iter(is_repeated.then(|| edit.clone())),
    })
}

fn in_expression(node: Node<'_>, path: &[Step], edit: &Edit) -> Decision {
    let node = node.without_parentheses();
    if let Some(elements) = node.elements() {
        return in_list(node, &elements, path, edit);
    }
    let is_object = node.object().is_some();
    match (path, edit) {
        ([Step::Key(_), ..], _) if is_object && node.is_json() => in_body(node, path, edit),
        ([Step::Key(key), rest @ ..], _) if is_object => in_members(node, key, rest, edit),
        ([], Edit::Set { value: Some(Value::Object(fields)), .. }) if is_object => {
            set_fields(node, fields, false, edit)
        }
        ([], Edit::Set { value: Some(value), .. }) => assign(node, value),
        // JSON may write a list of one block as that block.
        ([Step::Index(0), rest @ ..], _) if is_object && node.is_json() => in_expression(node, rest, edit),
        ([], Edit::RemoveElement { element, .. }) if is_object && node.is_json() => {
            remove_element(node, &[node], element, edit)
        }
        ([], Edit::AddElement { .. }) if is_object && node.is_json() => {
            Ok(Move { splices: vec![(node.span(), format!("[{}]", node.text()))], then: vec![edit.clone()] })
        }
        _ if !literal(node)?.is_null() => Err(Obstacle::DifferentShape.at(node)),
        _ => new_value(node, path, edit)?.map_or(Ok(Move::default()), |value| assign(node, &value)),
    }
}

fn in_list(list: Node<'_>, elements: &[Node<'_>], path: &[Step], edit: &Edit) -> Decision {
    let add = |value: &Value| Ok(splice(layout::add_element(list, value)));
    match (path, edit) {
        ([Step::Index(index), rest @ ..], _) => match (elements.get(*index), rest, edit) {
            (Some(&element), [], Edit::Set { value: None, .. }) => {
                literal(element)?;
                Ok(splice(layout::remove(list, element)))
            }
            (Some(&element), ..) => in_expression(element, rest, edit),
            (None, ..) => past_the_end(list, *index - elements.len(), rest, edit, add),
        },
        ([], Edit::AddElement { element, .. }) if !elements::contains(elements, element) => add(element),
        ([], Edit::AddElement { .. }) => Ok(Move::default()),
        ([], Edit::RemoveElement { element, .. }) => remove_element(list, elements, element, edit),
        ([], Edit::Set { value: Some(Value::Array(values)), .. }) => Ok(set_elements(elements, values, edit)),
        ([], Edit::Set { value: Some(value), .. }) => assign(list, value),
        _ => Err(Obstacle::DifferentShape.at(list)),
    }
}

/// An index `gap` places after the last element: only the very next one can be added.
fn past_the_end(
    list: Node<'_>,
    gap: usize,
    rest: &[Step],
    edit: &Edit,
    add: impl Fn(&Value) -> Decision,
) -> Decision {
    match new_value(list, rest, edit)? {
        None => Ok(Move::default()),
        Some(value) if gap == 0 => add(&value),
        Some(_) => Err(Obstacle::DifferentShape.at(list)),
    }
}

fn assign(node: Node<'_>, value: &Value) -> Decision {
    // JSON that the cloud gives back in one line is edited member by member, which keeps its layout.
    if node.json_content().is_some()
        && decoded(value).is_some()
        && value.as_str().is_some_and(|it| !it.contains('\n'))
    {
        return Err(Obstacle::Expression.at(node));
    }
    Ok(if same_value(&literal(node)?, value) {
        Move::default()
    } else {
        splice(layout::replace(node, value))
    })
}

fn set_fields(container: Node<'_>, fields: &Map<String, Value>, is_block: bool, edit: &Edit) -> Decision {
    let written = literal(container)?;
    let set = |name: &str, value| Edit::set(edit.path().key(name), value);
    let mut edits = Vec::new();
    for (name, value) in fields {
        match written.get(name) {
            Some(old) if old == value => {}
            None if is_block && is_padding(name, value) => {}
            _ => edits.push(set(name, Some(value))),
        }
    }
    let names = written.as_object().into_iter().flat_map(Map::keys);
    edits.extend(names.filter(|name| !fields.contains_key(*name)).map(|name| set(name, None)));
    Ok(instead(edits))
}

/// Sets place by place if the length stays; otherwise keeps what is already in order and appends the rest.
fn set_elements(written: &[Node<'_>], values: &[Value], edit: &Edit) -> Move {
    let set =
        |index, value: Option<&Value>| Edit::Set { path: edit.path().index(index), value: value.cloned() };
    if written.len() == values.len() {
        return instead(values.iter().enumerate().map(|(index, value)| set(index, Some(value))).collect());
    }
    let mut wanted = values.iter().peekable();
    let mut removals = Vec::new();
    for (index, node) in written.iter().enumerate() {
        let is_next = |value: &&Value| value_of(*node).is_ok_and(|written| same_value(&written, value));
        if wanted.next_if(is_next).is_none() {
            removals.push(set(index, None));
        }
    }
    let additions = wanted.enumerate().map(|(offset, value)| set(written.len() + offset, Some(value)));
    instead(additions.chain(removals.into_iter().rev()).collect())
}

fn remove_element(place: Node<'_>, candidates: &[Node<'_>], element: &Value, edit: &Edit) -> Decision {
    let path = match elements::find(candidates, element) {
        Some(Found::Whole(position)) => edit.path().index(position),
        Some(Found::Source(path)) => edit.path().join(&path.0),
        None => {
            let values =
                candidates.iter().map(|candidate| literal(*candidate)).collect::<Result<Vec<_>, _>>()?;
            let position = elements::find_with_defaults(&values, element);
            edit.path().index(position.ok_or_else(|| Obstacle::NoSuchElement.at(place))?)
        }
    };
    Ok(instead(vec![Edit::set(path, None)]))
}

/// What to write where nothing is yet, `rest` above the edit's target. None if nothing is right.
fn new_value(place: Node<'_>, rest: &[Step], edit: &Edit) -> Result<Option<Value>, NotAdoptable> {
    let mut value = match edit {
        Edit::Set { value: Some(value), .. } => value.clone(),
        Edit::Set { value: None, .. } => return Ok(None),
        Edit::KeepEmpty { .. } => Value::Array(Vec::new()),
        Edit::AddElement { element, .. } => Value::Array(vec![element.clone()]),
        Edit::RemoveElement { .. } => return Err(Obstacle::NoSuchElement.at(place)),
    };
    for step in rest.iter().rev() {
        value = match step {
            Step::Key(key) => Value::Object(Map::from_iter([(key.clone(), value)])),
            Step::Index(0) => Value::Array(vec![value]),
            Step::Index(_) => return Err(Obstacle::DifferentShape.at(place)),
        };
    }
    Ok(Some(value))
}

fn dynamic_block<'a>(body: Node<'a>, kind: &str) -> Option<Node<'a>> {
    body.blocks("dynamic", 1).into_iter().find(|block| block.labels == [kind]).map(|block| block.whole)
}

fn literal(node: Node<'_>) -> Result<Value, NotAdoptable> {
    value_of(node).map_err(not_literal)
}

fn not_literal(node: Node<'_>) -> NotAdoptable {
    let pieces: Vec<_> =
        node.without_parentheses().pieces().map(|piece| (piece.kind(), piece.text())).collect();
    let obstacle = match pieces[..] {
        [(Some(Kind::Word), name), (_, arguments)] if arguments.starts_with('(') => {
            Obstacle::Function(name.to_owned())
        }
        [(Some(Kind::Quoted | Kind::Heredoc), _)] => Obstacle::Template,
        [(_, "dynamic"), _, _] => Obstacle::DynamicBlock,
        _ => Obstacle::Expression,
    };
    obstacle.at(node)
}

fn splice(splices: Vec<Splice>) -> Move {
    Move { splices, then: Vec::new() }
}

fn instead(then: Vec<Edit>) -> Move {
    Move { splices: Vec::new(), then }
}
