//! The Kubernetes API, with objects as plain JSON.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::AsyncReadExt;
use inspan_core::objects::{Kind, Reference};
use inspan_core::{Code, Problem, tail};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, DynamicObject, ListParams, LogParams, Patch, PatchParams, Preconditions, TypeMeta};
use kube::core::GroupVersion;
use kube::discovery::{ApiCapabilities, ApiResource, Scope};
use kube::{Client, discovery};
use serde_json::{Value, json};

use super::kubeconfig::{self, Source};
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);

type Resource = (ApiResource, ApiCapabilities);

#[derive(Clone)]
pub struct Api {
    pub client: Client,
    /// With its context filled in.
    pub source: Source,
    server: String,
    /// The kinds that each version was last seen to have, which only grow while a command runs.
    kinds: Arc<Mutex<BTreeMap<String, Vec<Resource>>>>,
}

#[derive(Debug, Clone)]
pub struct ApiError {
    /// The HTTP status, or 0 if the server did not answer.
    pub status: u16,
    pub message: String,
}

pub type Answer<T> = Result<T, ApiError>;

impl ApiError {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 0 | 408 | 429 | 500..)
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        let fix = match error.status {
            0 => "check that this machine reaches the cluster, as with `kubectl get nodes`",
            401 => "log in to the cluster again",
            // Quotas and admission policies have the same status and reason as RBAC.
            403 if error.message.contains("cannot ") => "ask the cluster's administrator for that permission",
            _ => "fix that, then run the command again",
        };
        let code = match error.status {
            _ if error.is_transient() => Code::Unreachable,
            401 | 403 => Code::Denied,
            _ => Code::KubernetesRefused,
        };
        Self::new(code, error.message, fix)
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Problem::from(error).into()
    }
}

/// `None` where this user may not look.
pub fn if_allowed<T>(answer: Answer<T>) -> Answer<Option<T>> {
    unless(403, answer)
}

pub(super) fn unless<T>(status: u16, answer: Answer<T>) -> Answer<Option<T>> {
    answer.map(Some).or_else(|error| if error.status == status { Ok(None) } else { Err(error) })
}

impl Api {
    pub async fn connect(source: &Source) -> Result<Self> {
        let config = kubeconfig::read(source)?;
        let source = Source { context: config.current_context.clone(), ..source.clone() };
        Ok(Self::new(kubeconfig::settings(config).await?, source)?)
    }

    pub fn new(mut settings: kube::Config, source: Source) -> Result<Self, Problem> {
        crate::local::choose_tls_provider();
        settings.connect_timeout = Some(Duration::from_secs(15));
        let server = settings.cluster_url.to_string();
        let unusable = |error| {
            let cause = format!("no login for {server}: {}", deepest(&error));
            Problem::new(Code::Denied, cause, "check with `kubectl get nodes`")
        };
        Ok(Self::over(Client::try_from(settings).map_err(unusable)?, source, server))
    }

    /// `server` is what messages call it.
    pub fn over(client: Client, source: Source, server: String) -> Self {
        Self { client, source, server, kinds: Arc::default() }
    }

    /// Makes one of `kube`'s requests, with a time limit.
    pub async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Answer<T> {
        let silent = |why: String| (0, format!("Kubernetes does not answer at {}: {why}", self.server));
        let (status, message) = match tokio::time::timeout(TIMEOUT, request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(said))) => (said.code, tail(&said.message, 6)),
            Ok(Err(kube::Error::BuildRequest(error))) => (400, error.to_string()),
            Ok(Err(other)) => silent(deepest(&other)),
            Err(_) => silent(format!("the request timed out after {} s", TIMEOUT.as_secs())),
        };
        Err(ApiError { status, message })
    }

    /// What a version serves.
    pub async fn resources(&self, api_version: &str) -> Answer<Vec<Resource>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let found = self.call(discovery::pinned_group(&self.client, &GroupVersion::gv(group, version))).await;
        let resources = unless(404, found)?.map(|group| group.versioned_resources(version)).unwrap_or_default();
        self.kinds.lock().map(|mut kinds| kinds.insert(api_version.to_owned(), resources.clone())).ok();
        Ok(resources)
    }

    /// A kind that the cluster lacks is not found, as an object would be.
    async fn collection(&self, kind: &Kind, namespace: &str) -> Answer<kube::Api<DynamicObject>> {
        let Kind { api_version, kind } = kind;
        let among = |all: &Vec<Resource>| all.iter().find(|(resource, _)| resource.kind == *kind).cloned();
        let known = self.kinds.lock().ok().and_then(|kinds| among(kinds.get(api_version)?));
        match if known.is_some() { known } else { among(&self.resources(api_version).await?) } {
            Some((resource, abilities)) if abilities.scope == Scope::Namespaced && !namespace.is_empty() => {
                Ok(kube::Api::namespaced_with(self.client.clone(), namespace, &resource))
            }
            Some((resource, _)) => Ok(kube::Api::all_with(self.client.clone(), &resource)),
            None => Err(ApiError { status: 404, message: format!("the cluster has no kind {kind} in {api_version}") }),
        }
    }

    pub async fn serves(&self, kind: &Kind) -> Answer<bool> {
        Ok(unless(404, self.collection(kind, "").await)?.is_some())
    }

    pub async fn get(&self, Reference { kind, namespace, name }: &Reference) -> Answer<Option<Value>> {
        unless(404, async { Ok(json!(self.call(self.collection(kind, namespace).await?.get(name)).await?)) }.await)
    }

    /// In every namespace, if that is empty.
    pub async fn list(&self, kind: &Kind, namespace: &str, labels: &str, fields: &str) -> Answer<Vec<Value>> {
        let Some(collection) = unless(404, self.collection(kind, namespace).await)? else { return Ok(Vec::new()) };
        let (mut all, mut query) = (Vec::new(), ListParams::default().labels(labels).fields(fields).limit(500));
        // A list leaves the kind out of its entries.
        let types = Some(TypeMeta { api_version: kind.api_version.clone(), kind: kind.kind.clone() });
        while let Some(page) = unless(404, self.call(collection.list(&query)).await)? {
            all.extend(page.items.into_iter().map(|object| json!(DynamicObject { types: types.clone(), ..object })));
            let Some(next) = page.metadata.continue_.filter(|next| !next.is_empty()) else { break };
            query = query.continue_token(&next);
        }
        Ok(all)
    }

    /// Refused with 409 if the name is taken.
    pub async fn create(&self, object: &Value) -> Answer<Value> {
        let Reference { kind, namespace, .. } = Reference::of(object);
        let object = serde_json::from_value(object.clone());
        let object = object.map_err(|error| ApiError { status: 400, message: error.to_string() })?;
        Ok(json!(self.call(self.collection(&kind, &namespace).await?.create(&Default::default(), &object)).await?))
    }

    /// Forced, since it is only ever done to our own objects, and must undo what was edited by hand.
    pub async fn apply(&self, object: &Value, dry_run: bool) -> Answer<Value> {
        let Reference { kind, namespace, name } = Reference::of(object);
        let options = PatchParams { dry_run, ..PatchParams::apply("inspan").force().validation_strict() };
        Ok(json!(
            self.call(self.collection(&kind, &namespace).await?.patch(&name, &options, &Patch::Apply(object))).await?
        ))
    }

    pub async fn patch(&self, Reference { kind, namespace, name }: &Reference, patch: &Value) -> Answer<()> {
        let collection = self.collection(kind, namespace).await?;
        self.call(collection.patch(name, &PatchParams::default(), &Patch::Merge(patch))).await.map(drop)
    }

    /// That very object, and not another that has taken its name since.
    pub async fn delete(&self, object: &Value) -> Answer<()> {
        let Reference { kind, namespace, name } = Reference::of(object);
        let uid = object["metadata"]["uid"].as_str().map(Into::into);
        let options = DeleteParams::background().preconditions(Preconditions { uid, resource_version: None });
        let deleted = self.call(self.collection(&kind, &namespace).await?.delete(&name, &options)).await;
        unless(409, unless(404, deleted)).map(drop)
    }

    /// Whether this user may do what the `ResourceAttributes` say.
    pub async fn may(&self, attributes: Value) -> Answer<bool> {
        let (version, kind) = ("authorization.k8s.io/v1", "SelfSubjectAccessReview");
        let review = json!({ "apiVersion": version, "kind": kind, "spec": { "resourceAttributes": attributes } });
        Ok(self.create(&review).await?["status"]["allowed"] == true)
    }

    pub fn pods(&self, namespace: &str) -> kube::Api<Pod> {
        kube::Api::namespaced(self.client.clone(), namespace)
    }

    pub async fn log(&self, namespace: &str, pod: &str, options: &LogParams) -> Answer<String> {
        let (pods, mut bytes) = (self.pods(namespace), Vec::new());
        let read = async {
            pods.log_stream(pod, options).await?.read_to_end(&mut bytes).await.map_err(kube::Error::ReadEvents)
        };
        self.call(read).await?;
        // A pod's log may hold anything.
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn deepest(error: &(dyn std::error::Error + 'static)) -> String {
    tail(&std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string(), 3)
}
