//! One instance of a module, and the iterators that are in force at some place in it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use serde_json::{Value, json};

use super::tree::{Block, Body, Expr, For};
use super::values::{Evaluated, Gap, entries, number_of, step_for, text_of, unknown};
use super::{Module, Program};
use crate::drift::model::path::Step;
use crate::graph::address::{InstanceKey, ModulePath, ModuleStep};

const MOST_INSTANCES: f64 = 10_000.0;

#[derive(Clone)]
pub struct Scope {
    instance: Rc<Instance>,
    bindings: Option<Rc<Binding>>,
    /// Of the resource or call that this is in, if that has other instances too.
    key: Option<InstanceKey>,
}

struct Instance {
    program: Rc<Program>,
    module: Rc<Module>,
    /// Without instance keys.
    path: ModulePath,
    caller: Option<(Rc<Block>, Scope)>,
    known: RefCell<BTreeMap<String, Result<Rc<Value>, Gap>>>,
}

pub struct Binding {
    name: String,
    pub value: Value,
    pub origin: Origin,
    /// The value is an object of `key` and `value`, like `each`.
    pub is_pair: bool,
    outer: Option<Rc<Binding>>,
}

#[derive(Clone)]
pub enum Origin {
    /// An index or a key, which names an element and cannot be changed.
    Key,
    Element {
        collection: Expr,
        scope: Scope,
        step: Step,
    },
    /// The key or the value of an element that is yet to be added to this collection.
    Draft {
        collection: Expr,
        is_key: bool,
    },
}

/// A block's instances by their keys.
pub type Instances = Vec<(Option<InstanceKey>, Scope)>;

impl Scope {
    pub fn root(program: &Rc<Program>) -> Scope {
        let path = ModulePath::default();
        Scope::new(program, program.module(&path).unwrap_or_default(), path, None)
    }

    /// For a file that is no part of a module, and has its own locals if any.
    pub fn of_file(&self, file: &Path) -> Scope {
        let program = self.program();
        Scope::new(program, program.merged(&[file.to_owned()]), ModulePath::default(), None)
    }

    /// Inside the module that `call` calls, where `self` is one instance of the call.
    pub fn inside(&self, call: &Rc<Block>) -> Option<Scope> {
        let mut path = self.instance.path.clone();
        path.0.push(ModuleStep { name: call.labels.concat(), key: None });
        let module = self.program().module(&path)?;
        Some(Scope::new(self.program(), module, path, Some((Rc::clone(call), self.clone()))))
    }

    fn new(
        program: &Rc<Program>,
        module: Rc<Module>,
        path: ModulePath,
        caller: Option<(Rc<Block>, Scope)>,
    ) -> Scope {
        let instance =
            Instance { program: Rc::clone(program), module, path, caller, known: RefCell::default() };
        Scope { instance: Rc::new(instance), bindings: None, key: None }
    }

    pub fn program(&self) -> &Rc<Program> {
        &self.instance.program
    }

    pub fn module(&self) -> &Module {
        &self.instance.module
    }

    pub fn path(&self) -> &ModulePath {
        &self.instance.path
    }

    pub fn caller(&self) -> Option<&(Rc<Block>, Scope)> {
        self.instance.caller.as_ref()
    }

    /// At the top of the same module, where no iterator is in force.
    pub fn top(&self) -> Scope {
        Scope { instance: Rc::clone(&self.instance), bindings: None, key: None }
    }

    /// A value that refers to itself is unknown.
    pub(super) fn remembered(
        &self,
        name: String,
        compute: impl FnOnce() -> Evaluated,
    ) -> Result<Rc<Value>, Gap> {
        if let Some(known) = self.instance.known.borrow().get(&name) {
            return known.clone();
        }
        self.instance.known.borrow_mut().insert(name.clone(), Err(Gap::Unknown));
        let value = compute().map(Rc::new);
        self.instance.known.borrow_mut().insert(name, value.clone());
        value
    }

    pub fn binding(&self, name: &str) -> Option<&Binding> {
        std::iter::successors(self.bindings.as_deref(), |it| it.outer.as_deref()).find(|it| it.name == name)
    }

    fn binding_also(&self, name: &str, value: Value, origin: Origin, is_pair: bool) -> Scope {
        let binding = Binding { name: name.to_owned(), value, origin, is_pair, outer: self.bindings.clone() };
        Scope { bindings: Some(Rc::new(binding)), ..self.clone() }
    }

    pub fn with_pair(&self, name: &str, key: Value, value: Value, origin: Origin) -> Scope {
        self.binding_also(name, json!({ "key": key, "value": value }), origin, true)
    }

    /// Inside one round of a `for` expression.
    pub fn in_round(&self, each: &For, key: Value, value: Value, origin: Origin) -> Scope {
        let of_key = match &origin {
            Origin::Draft { collection, .. } => {
                Origin::Draft { collection: Rc::clone(collection), is_key: true }
            }
            _ => Origin::Key,
        };
        let scope = self.binding_also(&each.value_name, value, origin, false);
        each.key_name.as_ref().map_or(scope.clone(), |name| scope.binding_also(name, key, of_key, false))
    }

    pub fn element_of(&self, collection: &Expr, step: Step) -> Origin {
        Origin::Element { collection: Rc::clone(collection), scope: self.clone(), step }
    }

    /// One for each element that a `for` expression looks at, whether or not its condition holds.
    pub fn rounds(&self, each: &For) -> Result<Vec<(Step, Scope)>, Gap> {
        let rounds = entries(self.value(&each.collection)?)?.into_iter().map(|(step, key, value)| {
            (step.clone(), self.in_round(each, key, value, self.element_of(&each.collection, step)))
        });
        Ok(rounds.collect())
    }

    /// Of a resource or a module call.
    pub fn instances(&self, body: &Body) -> Result<Instances, Gap> {
        let keys = match self.repetition(body).transpose()?.as_deref() {
            None => vec![None],
            Some(Value::Object(members)) => {
                members.keys().map(|key| Some(InstanceKey::Name(key.clone()))).collect()
            }
            Some(count) => {
                (0..count.as_u64().unwrap_or(0)).map(|index| Some(InstanceKey::Index(index))).collect()
            }
        };
        self.program().spend(keys.len()).ok_or(Gap::Unknown)?;
        Ok(keys
            .into_iter()
            .filter_map(|key| Some((key.clone(), self.instance(body, key.as_ref())?)))
            .collect())
    }

    /// Where the instances cannot be told, one without a key stands for them all.
    pub fn instances_or_any(&self, body: &Body) -> Instances {
        self.instances(body).unwrap_or_else(|_| vec![(None, self.clone())])
    }

    /// The instance with this key. Where the instances cannot be told, it is taken to be there.
    pub fn instance(&self, body: &Body, key: Option<&InstanceKey>) -> Option<Scope> {
        let Some(repetition) = self.repetition(body) else { return key.is_none().then(|| self.clone()) };
        let all = repetition.as_deref().ok();
        let (scope, count) = match (key?, body.value("for_each")) {
            (InstanceKey::Index(index), None) => {
                let count = all.and_then(Value::as_u64);
                (count.is_none_or(|count| *index < count).then(|| self.counted(*index))?, count)
            }
            (InstanceKey::Name(name), Some(collection)) => {
                let entry = all.map_or(Some(json!([name, unknown()])), |all| all.get(name).cloned())?;
                let origin = self.element_of(collection, step_for(&entry[0]).ok()?);
                let count = all.and_then(Value::as_object).map(|all| all.len() as u64);
                (self.with_pair("each", name.clone().into(), entry[1].clone(), origin), count)
            }
            _ => return None,
        };
        Some(Scope { key: key.filter(|_| count != Some(1)).cloned(), ..scope })
    }

    /// The count, or for each instance's key the position of its element and that element.
    fn repetition(&self, body: &Body) -> Option<Result<Rc<Value>, Gap>> {
        let argument = body.argument("for_each").or(body.argument("count"))?;
        Some(self.remembered(format!("{:p}", Rc::as_ptr(&argument.value)), || {
            let value = self.top().value(&argument.value)?;
            if argument.name == "count" {
                let count = Some(number_of(&value)?).filter(|count| *count <= MOST_INSTANCES);
                return Ok((count.ok_or(Gap::Unknown)? as u64).into());
            }
            // Only a set can be here in the form of a list.
            let elements = entries(value)?.into_iter();
            elements
                .map(|(_, at, it)| Ok((text_of(if at.is_string() { &at } else { &it })?, json!([at, it]))))
                .collect()
        }))
    }

    pub fn key_among_several(&self) -> Option<&InstanceKey> {
        self.key.as_ref()
    }

    fn counted(&self, index: u64) -> Scope {
        self.binding_also("count", json!({ "index": index }), Origin::Key, false)
    }
}
