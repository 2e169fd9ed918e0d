//! The built-in rules, checked against the schemas of the real providers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use driftd::drift::model::finding::Severity;
use driftd::drift::model::path::AttributePath;
use driftd::drift::rules::child::{ChildRule, Source, Template};
use driftd::drift::rules::{AttributePattern, BUILT_IN, Comparison, EchoRule, List, RuleFile, Rules};
use driftd::graph::address::Address;
use driftd::graph::pattern::AddressPattern;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

#[test]
fn every_named_type_and_attribute_exists() {
    let mut problems = Vec::new();
    for entry in rules().entries() {
        if !INSTALLED.iter().any(|provider| entry.source == format!("built-in {provider}")) {
            continue;
        }
        let mut complain =
            |text: String| problems.push(format!("{} [[{}]]: {text}", entry.source, entry.table));
        let mut schemas = Vec::new();
        // Data sources are not among the schemas that are read, and nor is azapi.
        for pattern in entry.resource.iter().filter(|name| !name.starts_with("data.") && *name != "azapi_*") {
            let glob = WildMatch::new(pattern.trim_end_matches(".*"));
            let matched: Vec<_> = TYPES.iter().filter(|(name, _)| glob.matches(name)).collect();
            let attributes: Vec<AttributePattern> =
                entry.attribute.iter().map(|a| a.parse().unwrap()).collect();
            if matched.is_empty() {
                complain(format!("no type matches {pattern}"));
            } else if !attributes.is_empty()
                && !matched.iter().any(|(_, schema)| attributes.iter().any(|one| schema.has(one)))
            {
                complain(format!("{pattern} has none of {:?}", entry.attribute));
            }
            schemas.extend(matched);
        }
        for attribute in &entry.attribute {
            let pattern = attribute.parse().unwrap();
            if !schemas.iter().any(|(_, schema)| schema.has(&pattern)) {
                complain(format!("none of {:?} has {attribute}", entry.resource));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_field_of_a_mirror_set_or_echo_exists() {
    let mut problems = Vec::new();
    let mut need = |types: &[String], path: &str| {
        let globs: Vec<_> = types.iter().map(|name| WildMatch::new(name.trim_end_matches(".*"))).collect();
        let mut matched = TYPES.iter().filter(|(name, _)| globs.iter().any(|glob| glob.matches(name)));
        if !matched
            .any(|(_, schema)| schema.0.contains_key(&path.parse().unwrap()) || schema.is_open_at(path))
        {
            problems.push(format!("none of {types:?} has {path}"));
        }
    };
    for file in files() {
        for mirror in &file.mirror {
            let types: Vec<_> = mirror.resource.as_ref().unwrap().iter().map(ToString::to_string).collect();
            need(&types, &mirror.of);
        }
        for set in &file.set {
            let types: Vec<_> = set.resource.as_ref().unwrap().iter().map(ToString::to_string).collect();
            let conditions = set.only_when.iter().flat_map(|(name, when)| when.keys().chain([name]));
            let own_id = set.own_id.iter().flat_map(|(flag, source)| [flag, source]);
            for field in set
                .sources
                .iter()
                .chain(set.after.keys())
                .chain(set.spellings.keys())
                .chain(conditions)
                .chain(own_id)
            {
                set.attribute.iter().for_each(|attribute| need(&types, &format!("{attribute}.{field}")));
            }
        }
        for echo in &file.echo {
            let mapped = echo.fields.values().chain(&echo.value).flat_map(|paths| paths.iter());
            let mapped = mapped.chain(&echo.key).chain(&echo.kind);
            for path in echo.link.keys().chain(echo.when.keys()).chain(&echo.same).chain(mapped) {
                echo.sibling.chunks(1).for_each(|sibling| need(sibling, path));
            }
            for path in echo.link.values().flat_map(|paths| paths.iter()).chain(&echo.follows) {
                echo.parent.chunks(1).for_each(|parent| need(parent, path));
            }
            for field in compared_fields(echo) {
                echo.attribute
                    .iter()
                    .for_each(|attribute| need(&echo.parent, &format!("{attribute}.{field}")));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_field_that_a_kind_of_child_reads_exists() {
    let mut problems = Vec::new();
    for kind in files().iter().flat_map(|file| &file.child) {
        let mut need = |of_type: &str, path: &str| {
            // What follows the name of a map of tags is a key.
            let path = if path.starts_with("tags_all.") { "tags_all" } else { path };
            if !TYPES.get(of_type).is_some_and(|schema| schema.0.contains_key(&path.parse().unwrap())) {
                problems.push(format!("{} of {}: {of_type} has no {path}", kind.kind, kind.parent[0]));
            }
        };
        let makers = kind
            .made
            .iter()
            .flat_map(|made| made.when.templates().chain(made.same.keys()).chain(made.same.values()));
        let of_items = kind.values.values().chain([&kind.key, &kind.import_id]).chain(makers);
        let inputs = kind.way.iter().flat_map(|way| match &way.ask {
            Source::List { input, .. } | Source::Data { input, .. } => Vec::from_iter(input.values()),
            Source::Import { id, .. } => vec![id],
            Source::Call(call) => call.input.values().chain(&call.path).collect(),
        });
        let is_renamed =
            |path: &str| kind.way.iter().flat_map(|way| &way.fields).any(|fields| fields.contains_key(path));
        for path in of_items.chain(inputs).flat_map(Template::paths) {
            match path.strip_prefix("parent.") {
                Some(path) => kind.parent.iter().for_each(|parent| need(parent, path)),
                None if is_renamed(path) => {}
                None => need(&kind.resource_type, path),
            }
        }
        for claim in &kind.claim {
            for path in claim.same.keys().chain(claim.when.templates()).flat_map(Template::paths) {
                claim.resource_types.iter().for_each(|claiming| need(claiming, path));
            }
            for path in claim.same.values().chain(claim.only.templates()).flat_map(Template::paths) {
                match path.strip_prefix("parent.") {
                    Some(path) => kind.parent.iter().for_each(|parent| need(parent, path)),
                    None if path == "key" => {}
                    None => need(&kind.parent[0], &format!("{}.{path}", kind.kind)),
                }
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_field_that_a_removal_reads_exists() {
    let mut problems = Vec::new();
    for rule in files().iter().flat_map(|file| &file.removal) {
        let mut need = |of_type: &str, path: &str| {
            if !TYPES.get(of_type).is_some_and(|schema| schema.0.contains_key(&path.parse().unwrap())) {
                problems
                    .push(format!("{} of {}: {of_type} has no {path}", rule.attribute[0], rule.parent[0]));
            }
        };
        let words = rule.command.iter().flat_map(|command| command.words.iter().chain(&command.options));
        let of_added =
            rule.same.values().chain(&rule.import_id).chain(words.flat_map(|word| word.templates()));
        for path in of_added.flat_map(Template::paths) {
            for parent in rule.parent.iter() {
                match path.strip_prefix("parent.") {
                    Some(path) => need(parent, path),
                    // The last is a field of a policy's statement.
                    None if ["attribute", "item", "Sid"].contains(&path) => need(parent, &rule.attribute[0]),
                    None => need(parent, &format!("{}.{path}", rule.attribute[0])),
                }
            }
        }
        let mut need = |of_type: &str, path: &str| match path.strip_prefix("parent.") {
            Some(path) => rule.parent.iter().for_each(|parent| need(parent, path)),
            None => need(of_type, path),
        };
        let of_imported = rule.same.keys().chain(rule.claim.iter().flat_map(|claim| claim.same.values()));
        for path in of_imported.flat_map(Template::paths) {
            need(rule.resource_type.as_ref().unwrap(), path);
        }
        for claim in &rule.claim {
            for path in claim.same.keys().flat_map(Template::paths) {
                claim.resource_types.iter().for_each(|claiming| need(claiming, path));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_type_of_a_link_exists_and_has_the_attributes_that_the_link_needs() {
    let mut problems = Vec::new();
    for link in files().iter().flat_map(|file| &file.cloud).flat_map(|cloud| &cloud.links) {
        let is_group =
            |name: &str| link.pattern.iter().any(|it| it.capture_names().any(|group| group == Some(name)));
        let names = link.url.names().filter(|name| !["account", "region"].contains(name) && !is_group(name));
        let needed: Vec<AttributePattern> =
            names.chain(link.from.as_deref()).map(|name| name.parse().unwrap()).collect();
        for glob in link.types.as_deref().unwrap_or_default() {
            if !types_like(glob).any(|schema| needed.iter().all(|name| schema.has(name))) {
                problems.push(format!("no type like {glob} has all that {:?} needs", link.url));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_condition_sibling_and_argument_of_an_owner_exists() {
    let mut problems = Vec::new();
    let mut need = |resource: &Option<List<AddressPattern>>, paths: &[AttributePattern]| {
        for pattern in resource.iter().flat_map(|patterns| patterns.iter()) {
            let mut matched = types_like(pattern.to_string().trim_end_matches(".*"));
            if !(paths.is_empty() || matched.any(|schema| paths.iter().any(|path| schema.has(path)))) {
                problems.push(format!("{pattern} has no {}", paths[0]));
            }
        }
    };
    let files = files();
    let owners = || files.iter().flat_map(|file| &file.owner);
    for owner in owners() {
        owner.needs.as_deref().unwrap_or_default().chunks(1).for_each(|path| need(&owner.resource, path));
    }
    files.iter().flat_map(|file| &file.follows).for_each(|rule| need(&rule.resource, &rule.arguments));
    let siblings = owners().flat_map(|owner| owner.sibling.as_deref().unwrap_or_default());
    let unknown = siblings.filter(|glob| types_like(glob).next().is_none());
    problems.extend(unknown.map(|glob| format!("no type matches the sibling {glob}")));
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn echoes_of_rules_routes_and_access_compare_every_field_but_the_description() {
    let guarded = ["ingress", "egress", "route", "security_rule", "access_policy"];
    let mut checked = 0;
    for echo in files().iter().flat_map(|file| &file.echo).filter(|echo| !echo.same.is_empty()) {
        for attribute in echo.attribute.iter().filter(|name| guarded.contains(&name.as_str())) {
            let element = AttributePath::of(attribute);
            let paths = echo.parent.iter().flat_map(|parent| TYPES[parent].0.keys());
            let mut left: BTreeSet<_> = paths.filter(|path| element.covers(path)).cloned().collect();
            // `self` is compared as the group's own id, and a route's instance follows from its interface.
            for field in compared_fields(echo).chain(["description", "self", "instance_id"]) {
                left.remove(&element.key(field));
            }
            assert_eq!(left, BTreeSet::from([element]), "{:?}", echo.sibling);
            checked += 1;
        }
    }
    assert!(checked >= 10, "only {checked} echoes were checked");
}

#[test]
fn every_path_and_neighbour_of_an_inventory_entry_exists() {
    let mut problems = Vec::new();
    let mut need = |types: &[String], path: &str| {
        // What follows an attribute may lie in a document, and a list's identity may add the region.
        let attribute: AttributePattern = path.split(['.', '[']).next().unwrap().parse().unwrap();
        let mut schemas = types.iter().flat_map(|glob| types_like(glob));
        if path != "tag_keys" && !schemas.any(|schema| schema.has(&attribute)) {
            problems.push(format!("none of {types:?} has {path}"));
        }
    };
    let is_of_a_cloud =
        |file: &RuleFile| file.pack.as_ref().is_some_and(|pack| pack.provider != "kubernetes");
    for rule in files().into_iter().filter(is_of_a_cloud).flat_map(|file| file.inventory) {
        let types = rule.types.unwrap();
        rule.when.iter().chain(rule.unless.iter()).for_each(|(path, _)| need(&types, &path.to_string()));
        rule.grants.keys().for_each(|attribute| need(&types, attribute));
        let Some(beside) = rule.beside else { continue };
        // That provider is not installed.
        if beside.types.iter().any(|name| name.starts_with("awscc_")) {
            continue;
        }
        beside.types.chunks(1).for_each(|neighbour| need(neighbour, "*"));
        beside.when.iter().for_each(|(path, _)| need(&beside.types, &path.to_string()));
        for (path, templates) in beside.matching.iter().chain(beside.match_if_set.iter()) {
            need(&types, &path.to_string());
            templates.iter().flat_map(|template| template.paths()).for_each(|path| need(&beside.types, path));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn nothing_functional_is_rated_low_as_far_as_the_schemas_tell() {
    let rules = rules();
    let mut problems = Vec::new();
    for (name, schema) in TYPES.iter() {
        let rules = rules.for_resource(&address(name));
        for (path, field) in &schema.0 {
            let text = path.to_string();
            if !["tag", "label", "description", "comment"].iter().any(|word| text.contains(word)) {
                continue;
            }
            let changed = if field.kind == "map" { path.key("team") } else { path.clone() };
            if rules.rate(&changed).is_none_or(|rating| rating.severity != Some(Severity::Low)) {
                continue;
            }
            let is_own_block = name == "aws_autoscaling_group" && path.attribute() == "tag";
            let is_text = field.kind == "string" && path.0.len() == 1;
            let is_optional_map = field.kind == "map" && !field.required;
            let selects = ["selector", "template", "spec."].iter().any(|word| text.contains(word));
            // These providers add their defaults to a resource's own tags, and to no other map.
            let lacks_mirror = match (name.split('_').next().unwrap(), text.as_str()) {
                ("aws", "tags" | "labels") => {
                    !schema.0.contains_key(&AttributePath::of(&format!("{text}_all")))
                }
                ("google", "labels") => !schema.0.contains_key(&AttributePath::of("effective_labels")),
                _ => false,
            };
            if !(is_own_block || is_text || is_optional_map) || selects || lacks_mirror {
                problems.push(format!("{name}: {path} ({})", field.kind));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn noise_hides_no_change_to_what_the_code_must_set() {
    let rules = rules();
    let mut problems = Vec::new();
    for (name, schema) in TYPES.iter() {
        let rules = rules.for_resource(&address(name));
        for (path, _) in schema.0.iter().filter(|(path, field)| field.required && path.0.len() == 1) {
            if rules.noise(path).is_some_and(|noise| noise.compare == Comparison::Any) {
                problems.push(format!("{name}: {path}"));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

fn rules() -> Rules {
    Rules::new(Vec::new()).unwrap()
}

/// The packs whose provider is installed.
fn files() -> Vec<RuleFile> {
    let installed = BUILT_IN.iter().filter(|(name, _)| INSTALLED.contains(name));
    installed.map(|(_, text)| toml::from_str(text).unwrap()).collect()
}

fn types_like(glob: &str) -> impl Iterator<Item = &'static Schema> + use<> {
    let glob = WildMatch::new(glob);
    TYPES.iter().filter(move |(name, _)| glob.matches(name)).map(|(_, schema)| schema)
}

fn address(resource_type: &str) -> Address {
    format!("{resource_type}.example").parse().unwrap()
}

fn compared_fields(echo: &EchoRule) -> impl Iterator<Item = &str> {
    echo.same.iter().chain(echo.fields.keys()).map(String::as_str)
}

/// Every path of a resource type, without list indexes.
#[derive(Default)]
struct Schema(BTreeMap<AttributePath, Field>);

struct Field {
    /// `string`, `map`, `list`, `block` and so on.
    kind: String,
    required: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    attributes: BTreeMap<String, Attribute>,
    block_types: BTreeMap<String, Nested>,
}

#[derive(Deserialize)]
struct Nested {
    block: Block,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attribute {
    r#type: Value,
    nested_type: Option<Block>,
    required: bool,
}

impl Schema {
    /// The keys of a map or of a dynamic value are the user's, so a pattern may go on past one, and with `**`
    /// into a document.
    fn has(&self, pattern: &AttributePattern) -> bool {
        let text = pattern.to_string();
        let starts: Vec<AttributePattern> = (text.match_indices(['.', '[']))
            .filter(|(end, _)| !text[..*end].ends_with("**"))
            .filter_map(|(end, _)| text[..end].parse().ok())
            .collect();
        self.0.iter().any(|(path, field)| {
            let is_open = field.kind == "map" || field.kind == "dynamic";
            let is_open = is_open || (field.kind == "string" && text.contains(".**."));
            let is_anywhere = field.kind == "dynamic" && text.starts_with("**.");
            is_anywhere
                || pattern.covers(path)
                || is_open && starts.iter().any(|start| is_exactly(start, path))
        })
    }

    /// Whether the path lies in a value of dynamic type.
    fn is_open_at(&self, path: &str) -> bool {
        let attribute = AttributePath::of(path.split('.').next().unwrap());
        self.0.get(&attribute).is_some_and(|field| field.kind == "dynamic")
    }

    /// Rules rate a child as an element of its kind, which must therefore be no attribute's name.
    fn add_children(&mut self, children: &ChildRule) {
        let base = AttributePath::of(&children.kind);
        for path in children.values.keys().map(|name| base.key(name)).chain([base.clone()]) {
            let earlier = self.0.insert(path, Field { kind: "child".to_owned(), required: false });
            assert!(earlier.is_none(), "{:?} already has {base}", children.parent);
        }
    }

    fn add_block(&mut self, base: &AttributePath, block: &Block) {
        let block_field = || Field { kind: "block".to_owned(), required: false };
        for (name, attribute) in &block.attributes {
            match &attribute.nested_type {
                Some(nested) => {
                    self.0.insert(base.key(name), block_field());
                    self.add_block(&base.key(name), nested);
                }
                None => self.add_type(base.key(name), &attribute.r#type, attribute.required),
            }
        }
        for (name, nested) in &block.block_types {
            self.0.insert(base.key(name), block_field());
            self.add_block(&base.key(name), &nested.block);
        }
    }

    fn add_type(&mut self, path: AttributePath, of: &Value, required: bool) {
        let kind = of.as_str().or(of[0].as_str()).unwrap();
        let object = if kind == "list" || kind == "set" { &of[1] } else { of };
        for (name, inner) in object[1].as_object().into_iter().flatten() {
            self.add_type(path.key(name), inner, false);
        }
        self.0.insert(path, Field { kind: kind.to_owned(), required });
    }
}

fn is_exactly(pattern: &AttributePattern, path: &AttributePath) -> bool {
    pattern.covers(path) && !pattern.covers(&AttributePath(path.0[..path.0.len() - 1].to_vec()))
}

static INSTALLED: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let folder = crate::lab::provider_mirror("providers").join("registry.opentofu.org/hashicorp");
    let installed: Vec<&str> =
        BUILT_IN.iter().map(|(name, _)| *name).filter(|name| folder.join(name).is_dir()).collect();
    assert!(["aws", "azurerm", "google", "kubernetes"].iter().all(|name| installed.contains(name)));
    installed
});

static TYPES: LazyLock<BTreeMap<String, Schema>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Providers {
        provider_schemas: BTreeMap<String, Provider>,
    }
    #[derive(Deserialize)]
    struct Provider {
        resource_schemas: BTreeMap<String, Nested>,
    }

    let root = tempfile::tempdir().unwrap();
    let providers: Vec<String> = INSTALLED.iter().map(|name| format!("provider \"{name}\" {{}}\n")).collect();
    std::fs::write(root.path().join("main.tf"), providers.concat()).unwrap();
    let tofu = |arguments: &[&str]| {
        let mut command = crate::lab::clean_command(crate::lab::tool("tofu"));
        command
            .env("TF_CLI_CONFIG_FILE", crate::lab::cli_configuration("providers"))
            .current_dir(root.path());
        let output = command.args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    tofu(&["init"]);
    let providers: Providers = serde_json::from_slice(&tofu(&["providers", "schema", "-json"])).unwrap();
    let resources = providers.provider_schemas.into_values().flat_map(|provider| provider.resource_schemas);
    let flatten = |(name, resource): (String, Nested)| {
        let mut schema = Schema::default();
        schema.add_block(&AttributePath::default(), &resource.block);
        (name, schema)
    };
    let mut types: BTreeMap<String, Schema> = resources.map(flatten).collect();
    for kind in files().iter().flat_map(|file| &file.child) {
        for parent in kind.parent.iter() {
            types.get_mut(parent).unwrap_or_else(|| panic!("no type {parent}")).add_children(kind);
        }
    }
    types
});
