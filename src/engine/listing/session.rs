//! One provider configuration, ready to be asked.

use std::sync::{Arc, OnceLock};

use prost::Message;
use serde_json::{Map, Value};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::aws::{self, Adjusted, NO_ENDPOINT};
use super::messages::{
    ConfigureResponse, DataRequest, Identity, ImportRequest, ImportResponse, ReadRequest, ReadResponse,
    check, decode,
};
use super::pace::Pace;
use super::schema::{Kind, ListType, Schema};
use super::shape::Shape;
use super::{Configuration, ListError, Listing};
use crate::engine::backend::settings::Settings;
use crate::engine::cloud::Aws;
use crate::engine::fastpath::direct::{Direct, Read, Recipe};

/// Clones share a provider process, which is given up with the last of them.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

#[derive(Clone, Copy)]
pub enum ImportBy<'a> {
    Id(&'a str),
    Identity(&'a Map<String, Value>),
}

struct Shared {
    recipe: Recipe,
    /// Replaced if it crashes, so that one type's trouble is not every type's.
    process: Mutex<Arc<Direct>>,
    after_crash: Arc<Mutex<()>>,
    schema: Schema,
    settings: Arc<Settings>,
    aws: OnceLock<Result<Aws, ListError>>,
    pace: Pace,
    is_fenced: bool,
    lacks_account: bool,
}

impl Session {
    pub async fn open(
        mut configuration: Configuration,
        stop: CancellationToken,
    ) -> Result<Session, ListError> {
        let Adjusted { is_fenced, with_account } = aws::adjust(&mut configuration)?;
        let settings = configuration.settings();
        let Configuration { recipe, schema, .. } = configuration;
        let pace = Pace::new(recipe.provider(), stop);
        let first_choice = with_account.as_ref().unwrap_or(&recipe);
        let (process, recipe, lacks_account) = match pace.call(|| configure(first_choice)).await {
            Ok(process) => (process, first_choice.clone(), false),
            Err(error) if with_account.is_none() || error == ListError::Stopped => return Err(error),
            Err(_) => (pace.call(|| configure(&recipe)).await?, recipe, true),
        };
        let process = Mutex::new(process);
        let aws = OnceLock::new();
        Ok(Session(Arc::new(Shared {
            recipe,
            process,
            after_crash: Arc::default(),
            schema,
            settings,
            aws,
            pace,
            is_fenced,
            lacks_account,
        })))
    }

    pub fn list_types(&self) -> &[ListType] {
        &self.0.schema.list_types
    }

    pub fn has_resource(&self, name: &str) -> bool {
        self.0.schema.has(Kind::Resource, name)
    }

    pub fn has_data_source(&self, name: &str) -> bool {
        self.0.schema.has(Kind::DataSource, name)
    }

    /// Such as `registry.terraform.io/hashicorp/aws`.
    pub(in crate::engine) fn provider(&self) -> &str {
        self.0.recipe.provider()
    }

    pub(in crate::engine) fn schema_version(&self, resource_type: &str) -> Option<i64> {
        self.0.schema.version(resource_type)
    }

    /// The evaluated configuration, for calls of driftd's own.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.settings.clone()
    }

    /// A client with the provider's settings, which signs in once for all its calls.
    pub fn aws(&self) -> Result<&Aws, ListError> {
        self.0.aws.get_or_init(|| Ok(Aws::new(self.settings())?)).as_ref().map_err(ListError::clone)
    }

    /// Whether the provider points some services at an emulator and says nothing of the others. Whatever needs
    /// one of those is then [`ListError::Unsupported`].
    pub fn is_partly_emulated(&self) -> bool {
        self.0.is_fenced
    }

    /// As [`Aws::endpoint`], with a clear error for a service that an emulated provider does not name.
    pub fn aws_endpoint(&self, aws: &Aws, service: &str, region: &str) -> Result<Url, ListError> {
        match aws.endpoint(service, region) {
            Err(_) if self.0.settings.variable(&["AWS_ENDPOINT_URL"]) == Some(NO_ENDPOINT) => {
                Err(ListError::no_endpoint(service))
            }
            found => Ok(found?),
        }
    }

    /// How many calls it has made, counting a list as one.
    pub fn calls(&self) -> u64 {
        self.0.pace.calls()
    }

    /// Makes a call of driftd's own in its turn and within the time limit, and again while it is throttled.
    pub async fn paced<T, F>(&self, attempt: impl FnMut() -> F) -> Result<T, ListError>
    where
        F: Future<Output = Result<T, ListError>>,
    {
        self.0.pace.call(attempt).await
    }

    /// What the cloud refuses comes from [`Listing::next`].
    pub async fn list(
        &self,
        resource_type: &str,
        input: &Value,
        with_objects: bool,
    ) -> Result<Listing, ListError> {
        if self.0.lacks_account {
            aws::check_without_account(resource_type)?;
        }
        Listing::new(self.clone(), &self.0.schema, resource_type, input, with_objects)
    }

    pub async fn read_data(&self, name: &str, input: &Value) -> Result<Value, ListError> {
        let shape = self.0.schema.shape(Kind::DataSource, name)?;
        let request = DataRequest { type_name: name.to_owned(), config: Some(shape.write(input)?) };
        let response = self.paced(|| self.read(Read::DataSource, &request)).await?;
        shape.read(&response.state.ok_or_else(ListError::unreadable)?)
    }

    /// The whole object, as a state would have it. None only if it does not exist.
    pub async fn import(&self, resource_type: &str, by: ImportBy<'_>) -> Result<Option<Value>, ListError> {
        let shape = self.0.schema.shape(Kind::Resource, resource_type)?;
        let mut request = ImportRequest { type_name: resource_type.to_owned(), ..ImportRequest::default() };
        match by {
            ImportBy::Id(id) => request.id = id.to_owned(),
            ImportBy::Identity(identity) => {
                let data =
                    self.0.schema.shape(Kind::Identity, resource_type)?.write(&identity.clone().into())?;
                request.identity = Some(Identity { data: Some(data) });
            }
        }
        let import = || async {
            let response: ImportResponse = self.ask(Read::Import, &request).await?;
            check(&response.diagnostics).map(|()| response.imported)
        };
        // Some types look the object up as they import it.
        let imported = match self.paced(import).await {
            Err(error) if error.is_missing() => return Ok(None),
            outcome => outcome?.into_iter().find(|imported| imported.type_name == resource_type),
        };
        let imported = imported.ok_or_else(ListError::unreadable)?;
        let request = ReadRequest {
            type_name: imported.type_name,
            state: imported.state,
            private: imported.private,
            identity: imported.identity,
        };
        self.refresh(&shape, &request).await
    }

    /// Whether a refresh would find this object, which is as a state had it.
    pub async fn finds(&self, resource_type: &str, stored: &Value) -> Result<bool, ListError> {
        let shape = self.0.schema.shape(Kind::Resource, resource_type)?;
        let (type_name, state) = (resource_type.to_owned(), Some(shape.write(stored)?));
        Ok(self.refresh(&shape, &ReadRequest { type_name, state, ..ReadRequest::default() }).await?.is_some())
    }

    async fn refresh(&self, shape: &Shape, request: &ReadRequest) -> Result<Option<Value>, ListError> {
        let response = self.paced(|| self.read(Read::Resource, request)).await?;
        let object = shape.read(&response.state.ok_or_else(ListError::unreadable)?)?;
        Ok((!object.is_null()).then_some(object))
    }

    pub(super) fn pace(&self) -> &Pace {
        &self.0.pace
    }

    pub(super) async fn turn_after_crash(&self) -> OwnedMutexGuard<()> {
        self.0.after_crash.clone().lock_owned().await
    }

    pub(super) async fn process(&self) -> Result<Arc<Direct>, ListError> {
        let mut process = self.0.process.lock().await;
        if process.has_ended().await {
            *process = configure(&self.0.recipe).await?;
        }
        Ok(process.clone())
    }

    async fn read(&self, read: Read, request: &impl Message) -> Result<ReadResponse, ListError> {
        let response: ReadResponse = self.ask(read, request).await?;
        check(&response.diagnostics).map(|()| response)
    }

    async fn ask<M: Message + Default>(&self, read: Read, request: &impl Message) -> Result<M, ListError> {
        let answer = self.process().await?.ask(read, &request.encode_to_vec()).await?;
        decode(answer.only().await?)
    }
}

async fn configure(recipe: &Recipe) -> Result<Arc<Direct>, ListError> {
    let (process, response) = recipe.configure().await?;
    let accepted = decode(response).and_then(|response: ConfigureResponse| check(&response.diagnostics));
    if accepted.is_err() {
        process.retire();
    }
    accepted.map(|()| process)
}
