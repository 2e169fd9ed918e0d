//! The API's routes and its OpenAPI document, both made from the handlers' own types.

use axum::extract::{RawPathParams, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Extension, Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::PREFIX;
use crate::ops::context::Context;
use crate::server::App;
use crate::server::guard::{Need, Visitor};
use crate::server::input::{LONGEST_BODY, fields, json, read_body};
use crate::server::problem::{Failure, Problem};

pub struct Catalog {
    router: Router<App>,
    paths: Map<String, Value>,
    schemas: SchemaGenerator,
}

pub struct Endpoint {
    pub id: &'static str,
    pub method: Method,
    pub path: &'static str,
    pub need: Need,
    pub summary: &'static str,
}

/// What a handler is given, once the caller has been found to have the role.
pub struct Call<Query = Nothing, Body = Nothing> {
    pub app: App,
    /// In the caller's name, with the stacks on which the caller has that role.
    pub context: Context,
    /// The path's one parameter, if it has one.
    pub subject: String,
    pub headers: HeaderMap,
    pub query: Query,
    pub body: Body,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

pub trait Payload: DeserializeOwned + JsonSchema + Send + 'static {
    const LIMIT: usize = LONGEST_BODY;
}

impl Payload for Nothing {}

pub trait Reply: Send + 'static {
    type Body: Serialize + JsonSchema;
    const STATUSES: &[(&str, &str)];
    fn parts(self) -> (StatusCode, Self::Body);

    fn headers(&self) -> HeaderMap {
        HeaderMap::new()
    }
}

impl<T: Serialize + JsonSchema + Send + 'static> Reply for Json<T> {
    type Body = T;
    const STATUSES: &[(&str, &str)] = &[("200", "The answer")];

    fn parts(self) -> (StatusCode, T) {
        (StatusCode::OK, self.0)
    }
}

impl Catalog {
    pub fn new() -> Catalog {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Catalog { router: Router::new(), paths: Map::new(), schemas: settings.into_generator() }
    }

    pub fn add<Query, Body, Answer, Answering>(
        mut self,
        endpoint: Endpoint,
        handler: fn(Call<Query, Body>) -> Answering,
    ) -> Catalog
    where
        Query: DeserializeOwned + JsonSchema + Send + 'static,
        Body: Payload,
        Answer: Reply,
        Answering: Future<Output = Result<Answer, Problem>> + Send + 'static,
    {
        self.describe::<Query, Body, Answer>(&endpoint);
        let need = endpoint.need;
        let serve = move |State(app): State<App>,
                          Extension(visitor): Extension<Visitor>,
                          path: RawPathParams,
                          request: Request| async move {
            let context = visitor.context(need)?;
            let subject = path.iter().map(|(_, value)| value).collect();
            let query = fields(request.uri().query().unwrap_or_default().as_bytes())?;
            let (head, body) = request.into_parts();
            let body = json(&read_body(body, Body::LIMIT).await?)?;
            let answer = handler(Call { app, context, subject, headers: head.headers, query, body }).await?;
            let headers = answer.headers();
            let (status, answer) = answer.parts();
            Ok::<Response, Problem>((status, headers, Json(answer)).into_response())
        };
        let method = MethodFilter::try_from(endpoint.method).unwrap_or(MethodFilter::GET);
        self.router = self.router.route(&format!("{PREFIX}{}", endpoint.path), on(method, serve));
        self
    }

    pub fn finish(mut self) -> (Router<App>, Value) {
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "driftd", "version": env!("CARGO_PKG_VERSION") },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        });
        (self.router, document)
    }

    fn describe<Query: JsonSchema, Body: Payload, Answer: Reply>(&mut self, endpoint: &Endpoint) {
        let content = |schema| json!({ "application/json": { "schema": schema } });
        let in_path = endpoint.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<Value> = in_path
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
            .collect();
        let query = Query::json_schema(&mut self.schemas).to_value();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            let required = query["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            parameters.push(json!({ "name": name, "in": "query", "required": required, "schema": schema }));
        }
        let mut operation = json!({
            "operationId": endpoint.id,
            "summary": endpoint.summary,
            "x-roles": endpoint.need.roles(),
            "parameters": parameters,
            "responses": {
                "default": { "description": "An error", "content": content(self.schemas.subschema_for::<Failure>()) },
            },
        });
        for (status, description) in Answer::STATUSES {
            let schema = self.schemas.subschema_for::<Answer::Body>();
            operation["responses"][status] =
                json!({ "description": description, "content": content(schema) });
        }
        if Body::schema_id() != Nothing::schema_id() {
            operation["requestBody"] = json!({ "content": content(self.schemas.subschema_for::<Body>()) });
        }
        let path = self.paths.entry(format!("{PREFIX}{}", endpoint.path)).or_insert(Value::Null);
        path[endpoint.method.as_str().to_lowercase()] = operation;
    }
}
