//! The Kubernetes API, with objects as plain JSON.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Method, Request};
use inspan_core::objects::item::{Kind, Reference};
use inspan_core::objects::json::{list, text};
use inspan_core::problem::{Problem, tail};
use kube::Client;
use reqwest::Url;
use serde_json::{Value, json};

use super::kubeconfig::{self, Source};
use crate::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Api {
    pub client: Client,
    /// With its context filled in.
    pub source: Source,
    server: String,
    /// The kinds that each version was last seen to have, which only grow while a command runs.
    kinds: Arc<Mutex<BTreeMap<String, Vec<Value>>>>,
}

#[derive(Debug, Clone)]
pub struct Refusal {
    /// 0 if the server did not answer.
    pub code: u16,
    pub message: String,
}

pub type Answer<T> = Result<T, Refusal>;

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let fix = match refusal.code {
            0 => "check that this machine reaches the cluster, as with `kubectl get nodes`",
            401 => "log in to the cluster again",
            403 if refusal.message.contains("cannot ") => "ask the cluster's administrator for that permission",
            _ => "mend that, then run the command again",
        };
        Self::new(refusal.message, fix)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Problem::from(refusal).into()
    }
}

/// `None` where this user may not look.
pub fn if_allowed<T>(answer: Answer<T>) -> Answer<Option<T>> {
    unless(403, answer)
}

fn unless<T>(code: u16, answer: Answer<T>) -> Answer<Option<T>> {
    answer.map(Some).or_else(|refusal| if refusal.code == code { Ok(None) } else { Err(refusal) })
}

fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let mut url = Url::parse("https://api").expect("it is fixed");
    url.query_pairs_mut().extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()));
    format!("{path}?{}", url.query().unwrap_or_default())
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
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
            Problem::new(format!("no login for {server}: {}", deepest(&error)), "check with `kubectl get nodes`")
        };
        Ok(Self { client: Client::try_from(settings).map_err(unusable)?, source, server, kinds: Arc::default() })
    }

    pub fn refusal(&self, error: kube::Error) -> Refusal {
        match error {
            kube::Error::Api(status) => Refusal { code: status.code, message: tail(&status.message, 6) },
            other => self.silence(&deepest(&other)),
        }
    }

    fn silence(&self, why: &str) -> Refusal {
        Refusal { code: 0, message: format!("Kubernetes does not answer at {}: {why}", self.server) }
    }

    async fn text(&self, method: Method, path: &str, body: Option<(&str, &Value)>) -> Answer<String> {
        let (kind, bytes) =
            body.map_or(("application/json", Vec::new()), |(kind, own)| (kind, own.to_string().into_bytes()));
        let request = Request::builder().method(method).uri(path).header("Content-Type", kind).body(bytes);
        let request = request.map_err(|error| Refusal { code: 400, message: format!("{path}: {error}") })?;
        let exchange = async {
            let response = self.client.send(request.map(Into::into)).await?;
            Ok((response.status(), response.into_body().collect_bytes().await?))
        };
        let answer = tokio::time::timeout(PATIENCE, exchange).await.map_err(|_| self.silence("a minute passed"))?;
        let (status, bytes) = answer.map_err(|error| self.refusal(error))?;
        // A pod's log may hold anything.
        let said = String::from_utf8_lossy(&bytes).into_owned();
        if status.is_success() {
            return Ok(said);
        }
        let message = serde_json::from_str::<Value>(&said).map_or(said, |own| text(&own["message"]).to_owned());
        Err(Refusal { code: status.as_u16(), message: tail(&message, 6) })
    }

    async fn json(&self, method: Method, path: &str, body: Option<(&str, &Value)>) -> Answer<Value> {
        serde_json::from_str(&self.text(method, path, body).await?).map_err(|_| self.silence("its answer is not JSON"))
    }

    pub async fn read(&self, path: &str) -> Answer<Value> {
        self.json(Method::GET, path, None).await
    }

    /// What a version serves, without subresources.
    pub async fn resources(&self, api_version: &str) -> Answer<Vec<Value>> {
        let found = unless(404, self.read(&root(api_version)).await)?.unwrap_or_default();
        let resources: Vec<Value> =
            list(&found["resources"]).iter().filter(|own| !text(&own["name"]).contains('/')).cloned().collect();
        self.kinds.lock().map(|mut kinds| kinds.insert(api_version.to_owned(), resources.clone())).ok();
        Ok(resources)
    }

    /// `None` if the cluster has no such kind.
    pub async fn collection(&self, kind: &Kind, namespace: &str) -> Answer<Option<String>> {
        let among = |resources: &Vec<Value>| resources.iter().find(|own| own["kind"] == kind.kind).cloned();
        let known = self.kinds.lock().ok().and_then(|kinds| among(kinds.get(&kind.api_version)?));
        let resource = if known.is_some() { known } else { among(&self.resources(&kind.api_version).await?) };
        Ok(resource.map(|own| {
            let is_inside = own["namespaced"] == true && !namespace.is_empty();
            let place = if is_inside { format!("/namespaces/{namespace}") } else { String::new() };
            format!("{}{place}/{}", root(&kind.api_version), text(&own["name"]))
        }))
    }

    async fn path(&self, reference: &Reference) -> Answer<String> {
        let Kind { api_version, kind } = &reference.kind;
        let unknown = || Refusal { code: 404, message: format!("the cluster has no kind {kind} in {api_version}") };
        Ok(format!(
            "{}/{}",
            self.collection(&reference.kind, &reference.namespace).await?.ok_or_else(unknown)?,
            reference.name
        ))
    }

    pub async fn get(&self, reference: &Reference) -> Answer<Option<Value>> {
        unless(404, async { self.read(&self.path(reference).await?).await }.await)
    }

    /// In every namespace, if that is empty.
    pub async fn list(&self, kind: &Kind, namespace: &str, labels: &str, fields: &str) -> Answer<Vec<Value>> {
        let Some(path) = self.collection(kind, namespace).await? else { return Ok(Vec::new()) };
        let (mut all, mut next) = (Vec::new(), String::new());
        loop {
            let query = [("labelSelector", labels), ("fieldSelector", fields), ("limit", "500"), ("continue", &next)];
            let page = unless(404, self.read(&with_query(&path, &query)).await)?.unwrap_or_default();
            // A list leaves the kind out of its entries.
            let typed = |mut object: Value| {
                inspan_core::objects::json::merge(
                    &mut object,
                    &json!({ "apiVersion": kind.api_version, "kind": kind.kind }),
                );
                object
            };
            all.extend(list(&page["items"]).iter().cloned().map(typed));
            next = text(&page["metadata"]["continue"]).to_owned();
            if next.is_empty() {
                return Ok(all);
            }
        }
    }

    /// Forced, since it is only ever done to our own objects, and must undo what was edited by hand.
    pub async fn apply(&self, object: &Value, dry_run: bool) -> Answer<Value> {
        let dry_run = if dry_run { "All" } else { "" };
        let query = [("fieldManager", "inspan"), ("force", "true"), ("fieldValidation", "Strict"), ("dryRun", dry_run)];
        let path = with_query(&self.path(&Reference::of(object)).await?, &query);
        self.json(Method::PATCH, &path, Some(("application/apply-patch+yaml", object))).await
    }

    pub async fn patch(&self, reference: &Reference, patch: &Value) -> Answer<()> {
        let body = Some(("application/merge-patch+json", patch));
        self.text(Method::PATCH, &self.path(reference).await?, body).await.map(drop)
    }

    /// That very object, and not another that has taken its name since.
    pub async fn delete(&self, object: &Value) -> Answer<()> {
        let options =
            json!({ "propagationPolicy": "Background", "preconditions": { "uid": object["metadata"]["uid"] } });
        let path = self.path(&Reference::of(object)).await?;
        unless(409, unless(404, self.text(Method::DELETE, &path, Some(("application/json", &options))).await)).map(drop)
    }

    /// Whether this user may do what the `ResourceAttributes` say.
    pub async fn may(&self, attributes: Value) -> Answer<bool> {
        let (version, kind) = ("authorization.k8s.io/v1", "SelfSubjectAccessReview");
        let review = json!({ "apiVersion": version, "kind": kind, "spec": { "resourceAttributes": attributes } });
        let path = format!("{}/selfsubjectaccessreviews", root(version));
        Ok(self.json(Method::POST, &path, Some(("application/json", &review))).await?["status"]["allowed"] == true)
    }

    pub async fn log(&self, pod: &Reference, query: &[(&str, &str)]) -> Answer<String> {
        self.text(Method::GET, &with_query(&format!("{}/log", self.path(pod).await?), query), None).await
    }
}

fn deepest(error: &(dyn std::error::Error + 'static)) -> String {
    tail(&std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string(), 3)
}
