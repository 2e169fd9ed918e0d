//! What an edit changes that no plan may judge: what acts during a plan, and what no plan shows.
//!
//! The adopted value comes from the cloud. A plan that configured a provider with it, or gave it to a program, would
//! have done the harm before anybody saw its result.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::program::influence::Influence;
use super::program::tree::{Block, Body, Expr, Form, Place};
use super::program::{Program, Scope};
use super::{NotAdoptable, Obstacle};
use crate::drift::model::path::{AttributePath, Step};
use crate::graph::address::{Address, InstanceKey, Mode, ModulePath, ModuleStep};

/// The data sources that run a program, or call an address that the code gives them.
const ACTING: [&str; 6] =
    ["aws_lambda_invocation", "external", "http", "local_command", "shell_script", "terraform_remote_state"];
/// A provider only copies these onto its resources, whose plans show them.
const LABELS: [&str; 3] = ["default_labels", "default_tags", "ignore_tags"];
const AT_AN_APPLY: [&str; 2] = ["connection", "provisioner"];
const WRITE_ONLY: &str = "_wo";
const RUN: &str = "run_cmd";

/// The places of one version of the code that no plan may judge, each with all that it depends on.
pub struct Unplanned(BTreeMap<Key, Spot>);

/// The instance of a module, the block and its instance, and what in it.
type Key = (ModulePath, String, Option<InstanceKey>, String);

struct Spot {
    place: Place,
    obstacle: Obstacle,
    sources: Option<Vec<Value>>,
    /// For an argument under `ignore_changes`: its resource and its attribute.
    ignored: Option<(Address, String)>,
}

impl Unplanned {
    pub fn of(program: &Rc<Program>) -> Unplanned {
        let (mut all, root) = (Unplanned(BTreeMap::new()), Scope::root(program));
        program.refill();
        all.add_module(&root, &ModulePath::default());
        for file in &program.setting.unit_files {
            let (scope, mut commands) = (root.of_file(file), Vec::new());
            program.tree(file).into_iter().for_each(|tree| commands_in(tree, &mut commands));
            for (position, command) in commands.into_iter().enumerate() {
                let key = (ModulePath::default(), file.display().to_string(), None, position.to_string());
                let obstacle = Obstacle::ActsInAPlan(format!("a call to `{RUN}`"));
                all.add(key, &command.place, &scope, obstacle, |it| it.add(command, &scope, &[]));
            }
        }
        program.refill();
        all
    }

    /// Why the version `after` must not be tried. `is_wished` knows the attributes that are meant to change.
    pub fn obstacle_in(
        &self,
        after: &Unplanned,
        is_wished: impl Fn(&Address, &str) -> bool,
    ) -> Option<NotAdoptable> {
        let has_changed = |(key, new): &(&Key, &Spot)| {
            let is_meant = new.ignored.as_ref().is_some_and(|(address, name)| is_wished(address, name));
            !is_meant
                && self.0.get(*key).is_none_or(|old| old.sources.is_none() || old.sources != new.sources)
        };
        after.0.iter().find(has_changed).map(|(_, spot)| spot.place.refusal(spot.obstacle.clone()))
    }

    fn add_module(&mut self, top: &Scope, path: &ModulePath) {
        let module = top.module();
        let checked = module.others.iter().filter(|block| block.kind == "check");
        let checked = checked.flat_map(|check| &check.body.blocks);
        for (position, block) in module.others.iter().chain(checked).enumerate() {
            self.add_block(block, &position.to_string(), top, path);
        }
        for (name, block) in &module.blocks {
            self.add_block(block, name, top, path);
        }
    }

    fn add_block(&mut self, block: &Rc<Block>, name: &str, top: &Scope, path: &ModulePath) {
        let (kind, labels) = (block.kind.as_str(), block.labels.join("."));
        let acts = |what: String| Obstacle::ActsInAPlan(what);
        let all_but = |left_out: &[&str]| {
            let names = names_in(&block.body).filter(|name| !left_out.contains(name));
            Vec::from_iter(names.map(AttributePath::of))
        };
        let (obstacle, parts) = match (kind, block.labels.as_slice()) {
            ("provider", _) => (acts(format!("the provider `{labels}`")), all_but(&LABELS)),
            ("terraform", _) => (acts("the `terraform` block".into()), all_but(&[])),
            ("ephemeral", _) => (acts(format!("`{kind}.{labels}`")), all_but(&[])),
            ("data", [source, _]) if ACTING.contains(&source.as_str()) => {
                (acts(format!("`{kind}.{labels}`")), all_but(&[]))
            }
            ("action" | "removed", _) => (Obstacle::InNoPlan(format!("this `{kind}` block")), all_but(&[])),
            ("module", _) => {
                for (key, scope) in top.instances_or_any(&block.body) {
                    let mut inner = path.clone();
                    inner.0.push(ModuleStep { name: labels.clone(), key });
                    scope.inside(block).into_iter().for_each(|inside| self.add_module(&inside, &inner));
                }
                return;
            }
            ("resource", [resource_type, own]) => {
                let (module, resource_type) = (path.clone(), resource_type.clone());
                let address =
                    Address { module, mode: Mode::Managed, resource_type, name: own.clone(), key: None };
                return self.add_resource(block, address, top);
            }
            _ => return,
        };
        for (key, scope) in top.instances_or_any(&block.body) {
            let key = (path.clone(), name.to_owned(), key, String::new());
            self.add(key, &block.whole, &scope, obstacle.clone(), |influence| {
                influence.add_repetition(&block.body, &scope);
                parts.iter().for_each(|part| influence.add_body(&block.body, &scope, &part.0));
            });
        }
    }

    fn add_resource(&mut self, block: &Block, address: Address, top: &Scope) {
        let (body, name) = (&block.body, block.labels.join("."));
        let mut parts = Vec::from_iter(
            names_in(body)
                .filter(|name| AT_AN_APPLY.contains(name))
                .map(|name| (AttributePath::of(name), false)),
        );
        parts.extend(write_only(body).into_iter().map(|path| (path, false)));
        let declaration = top.program().setting.declarations.get(&address.block());
        for ignored in declaration.iter().flat_map(|declaration| &declaration.ignore_changes) {
            match ignored.is_empty() {
                true => parts.extend(names_in(body).map(|name| (AttributePath::of(name), true))),
                false => parts.push((ignored.clone(), true)),
            }
        }
        if parts.is_empty() {
            return;
        }
        for (key, scope) in top.instances_or_any(body) {
            for (part, is_ignored) in &parts {
                let own = (address.module.clone(), name.clone(), key.clone(), part.to_string());
                let obstacle = Obstacle::InNoPlan(format!("`{}` of `{name}`", part.attribute()));
                let spot = self.add(own, &block.whole, &scope, obstacle, |influence| {
                    influence.add_repetition(body, &scope);
                    influence.add_body(body, &scope, &part.0);
                });
                let instance = || Address { key: key.clone(), ..address.clone() };
                spot.ignored = is_ignored.then(|| (instance(), part.attribute().to_owned()));
            }
        }
    }

    fn add(
        &mut self,
        key: Key,
        place: &Place,
        scope: &Scope,
        obstacle: Obstacle,
        start: impl FnOnce(&mut Influence),
    ) -> &mut Spot {
        self.0.entry(key).or_insert_with(|| {
            let mut influence = Influence::default();
            start(&mut influence);
            let sources = influence.sources();
            scope.program().refill();
            Spot { place: place.clone(), obstacle, sources, ignored: None }
        })
    }
}

/// Of its arguments and nested blocks, less those that only say which instances there are.
fn names_in(body: &Body) -> impl Iterator<Item = &str> {
    let arguments = body.arguments.iter().map(|argument| argument.name.as_str());
    let names = arguments.chain(body.blocks.iter().map(|block| block.makes()));
    names.filter(|name| !matches!(*name, "count" | "for_each" | "lifecycle"))
}

/// Providers end their names alike.
fn write_only(body: &Body) -> Vec<AttributePath> {
    let own = body.arguments.iter().filter(|argument| argument.name.ends_with(WRITE_ONLY));
    let nested = body.blocks.iter().flat_map(|block| {
        let first = AttributePath(vec![Step::Key(block.makes().to_owned()), Step::Index(0)]);
        write_only(&block.body).into_iter().map(move |path| first.join(&path.0))
    });
    own.map(|argument| AttributePath::of(&argument.name)).chain(nested).collect()
}

fn commands_in<'b>(body: &'b Body, commands: &mut Vec<&'b Expr>) {
    let mut pending = Vec::from_iter(body.arguments.iter().map(|argument| &argument.value));
    while let Some(expression) = pending.pop() {
        match &expression.form {
            Form::Call(name, _) if name == RUN => commands.push(expression),
            Form::Opaque if expression.place.node().text().contains(RUN) => commands.push(expression),
            _ => pending.extend(expression.parts()),
        }
    }
    body.blocks.iter().for_each(|block| commands_in(&block.body, commands));
}
