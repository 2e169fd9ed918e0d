//! The root module that takes the new blocks: its names, its providers, and what it imports already.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::naming::name_for;
use super::references::references;
use super::text::quoted;
use super::{Draft, ImportKey, Object};
use crate::engine::hcl::module::Module;
use crate::engine::hcl::requirements::provider_sources;
use crate::engine::hcl::syntax::{Block, Document, Node};
use crate::engine::hcl::{Dialect, FileEdit, HclError, Sources};
use crate::graph::address::{Address, Mode, ModulePath};
use crate::graph::state::State;

/// OpenTofu reads the first in place of the second.
const FILES: [&str; 2] = ["adopted.tofu", "adopted.tf"];

pub struct RootCode {
    folder: PathBuf,
    sources: Sources,
    module: Arc<Module>,
}

#[derive(Debug, thiserror::Error)]
pub enum NotImportable {
    #[error(
        "its provider is configured inside a module, where no `import` block can use it; import it by hand"
    )]
    ProviderInModule,
    #[error("{} is not valid UTF-8, or leaves a bracket, string or comment open; repair it first", .0.display())]
    DamagedFile(PathBuf),
}

impl RootCode {
    pub fn read(folder: &Path, engine_data_dir: &Path, dialect: Dialect) -> Result<RootCode, HclError> {
        let sources = Sources::from_disk(folder, engine_data_dir, dialect)?;
        let module = sources.modules.get(&ModulePath::default()).cloned();
        let module = module.unwrap_or_else(|| Arc::new(Module { documents: Vec::new() }));
        Ok(RootCode { folder: folder.to_owned(), sources, module })
    }

    /// Under a name that neither the code, the state nor any of the `earlier` drafts has.
    pub fn draft(&self, object: Object, state: &State, earlier: &[Draft]) -> Result<Draft, NotImportable> {
        let provider = self.provider_argument(&object)?;
        let parent = object.parent.as_ref().and_then(|parent| state.instances.get(parent));
        let name = name_for(&object, parent.map_or(&Value::Null, |parent| &parent.attributes));
        let mut address = Address {
            module: ModulePath::default(),
            mode: Mode::Managed,
            resource_type: object.resource_type.clone(),
            name: name.clone(),
            key: None,
        };
        let mut number = 1;
        while self.mentions(&address)
            || state.instances.keys().any(|other| other.resource() == address)
            || earlier.iter().any(|draft| draft.address == address)
        {
            number += 1;
            address.name = format!("{name}_{number}");
        }
        let references = references(&object, state, &self.sources);
        Ok(Draft::new(address, object, provider, references))
    }

    /// Where the code, or one of the `earlier` drafts, imports the object to.
    pub fn importer(&self, object: &Object, earlier: &[Draft]) -> Option<String> {
        let is_twin = |draft: &&Draft| {
            let own = &draft.object;
            own.resource_type == object.resource_type
                && own.provider == object.provider
                && own.key == object.key
        };
        let provider = self.provider_argument(object).ok()?;
        let in_code = self.module.blocks("import", 0).find_map(|block| {
            let to = expression(block.body.member("to")?.value);
            // With `for_each`, the key is an expression.
            let target: Address =
                to.parse().or_else(|_| to.rsplit_once('[').unwrap_or_default().0.parse()).ok()?;
            let own_provider =
                self.resource(&target).map(|it| it.body.member("provider").map(|it| expression(it.value)));
            let is_alike = target.resource_type == object.resource_type
                && own_provider
                    .is_none_or(|own| own.filter(|own| own != default_provider(object)) == provider);
            (is_alike && names(&block, object)).then_some(to)
        });
        in_code.or_else(|| earlier.iter().find(is_twin).map(|draft| draft.address.to_string()))
    }

    /// The name of the file that takes the blocks.
    pub fn file_name(&self) -> &'static str {
        FILES.into_iter().find(|name| self.document(name).is_some()).unwrap_or(FILES[1])
    }

    /// That file with the drafts at its end, and the line at which each starts, counting from one.
    pub fn with(&self, drafts: &[Draft]) -> Result<(FileEdit, Vec<usize>), NotImportable> {
        let (file, document) = (self.folder.join(self.file_name()), self.document(self.file_name()));
        if document.is_some_and(|document| !document.is_intact) {
            return Err(NotImportable::DamagedFile(file));
        }
        let before = document.map(|document| document.text.clone()).unwrap_or_default();
        let line_end = if before.contains("\r\n") { "\r\n" } else { "\n" };
        let (mut after, mut starts) = (before.clone(), Vec::new());
        for draft in drafts {
            while !after.is_empty() && !after.ends_with(&line_end.repeat(2)) {
                after += line_end;
            }
            starts.push(after.matches('\n').count() + 1);
            after += &draft.text().replace('\n', line_end);
        }
        let file = file.canonicalize().unwrap_or(file);
        Ok((FileEdit { file, before, after, is_new: document.is_none() }, starts))
    }

    fn document(&self, name: &str) -> Option<&Document> {
        self.module.documents.iter().find(|document| document.path.ends_with(name))
    }

    fn resource(&self, address: &Address) -> Option<Block<'_>> {
        let labels = [address.resource_type.as_str(), address.name.as_str()];
        self.module.blocks("resource", 2).find(|block| address.module.is_root() && block.labels == labels)
    }

    /// A `moved` or `removed` block can speak of an address that no resource has.
    fn mentions(&self, address: &Address) -> bool {
        let is_separator = |letter: char| !letter.is_alphanumeric() && !"_-.".contains(letter);
        let text = address.to_string();
        self.resource(address).is_some()
            || self.module.documents.iter().any(|it| it.text.split(is_separator).any(|word| word == text))
    }

    /// None for the configuration that the type has by default.
    fn provider_argument(&self, object: &Object) -> Result<Option<String>, NotImportable> {
        let parts = object.provider.strip_prefix("provider[\"").and_then(|rest| rest.split_once("\"]"));
        let (source, alias) = parts.ok_or(NotImportable::ProviderInModule)?;
        let last_part = |source: &str| source.rsplit('/').next().unwrap_or(source).to_lowercase();
        let declared = provider_sources(&self.module);
        let is_it = |own: &str| source.to_lowercase().ends_with(&format!("/{}", own.to_lowercase()));
        let local = (declared.iter().find(|(_, own)| is_it(own)))
            .or_else(|| declared.iter().find(|(_, own)| last_part(own) == last_part(source)));
        let argument =
            format!("{}{alias}", local.map_or_else(|| last_part(source), |(name, _)| name.clone()));
        Ok(Some(argument).filter(|argument| argument != default_provider(object)))
    }
}

fn default_provider(object: &Object) -> &str {
    object.resource_type.split('_').next().unwrap_or_default()
}

/// The JSON syntax has an address in quotes.
fn expression(node: Node<'_>) -> String {
    node.string().unwrap_or_else(|| node.text().to_owned())
}

/// Whether an `import` block names the object: by its ID, in a list that it goes through, or by its identity.
fn names(import: &Block<'_>, object: &Object) -> bool {
    let literal = |name: &str| import.body.member(name).and_then(|member| member.value.literal());
    let own = if let ImportKey::Id(id) = &object.key { Some(id.as_str()) } else { None };
    let by_id = own.into_iter().any(|id| {
        literal("id").is_some_and(|written| written == id)
            || import.body.member("for_each").is_some_and(|each| each.value.text().contains(&quoted(id)))
    });
    let is_its_identity = |identity: Value| match (&object.key, identity) {
        (ImportKey::Identity(own), Value::Object(written)) if *own == written => true,
        (_, Value::Object(written)) => {
            let mut shared = written.iter().filter_map(|(key, value)| Some(object.values.get(key)? == value));
            shared.next() == Some(true) && shared.all(|is_equal| is_equal)
        }
        _ => false,
    };
    by_id || literal("identity").is_some_and(is_its_identity)
}
