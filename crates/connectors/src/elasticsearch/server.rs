//! The calls to a cluster.

use std::time::Duration;

use moldau_config::{ConfigMap, SecurityConfig};
use moldau_connect::{Config, Error, Result, Roots};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, Url};
use serde_json::{Value as Json, json};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 20;

pub(super) struct Server {
    client: Client,
    /// The first is tried next.
    urls: Vec<Url>,
    login: Option<(String, String)>,
}

pub(super) fn addresses(config: &Config) -> Result<Vec<Url>> {
    let each = config
        .list("connection.url")
        .into_iter()
        .map(|it| Url::parse(&it).ok().filter(|it| ["http", "https"].contains(&it.scheme())));
    let urls = each.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
    urls.ok_or_else(|| {
        Error::setting(
            "connection.url",
            "each has to be like http://HOST:9200 or https://HOST:9200",
        )
    })
}

impl Server {
    pub(super) fn new(config: &Config, roots: &Roots) -> Result<Self> {
        let (urls, mut values) = (addresses(config)?, ConfigMap::new());
        if let Some(path) = config.get("elastic.https.ssl.truststore.location") {
            values.insert(
                "ssl.truststore.location".into(),
                roots.resolve(path)?.display().to_string(),
            );
            values.extend(
                config
                    .get("elastic.https.ssl.truststore.password")
                    .map(|it| ("ssl.truststore.password".into(), it.into())),
            );
        }
        let security = SecurityConfig::from_values(&values).map_err(Error::new)?;
        let builder = moldau_net::web_client(
            urls.iter().any(|it| it.scheme() == "https").then_some(&security),
        )
        .map_err(Error::new)?;
        let client = builder
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(config.millis("flush.timeout.ms"))
            .build();
        let login = config
            .get("connection.username")
            .map(|it| (it.into(), config.text("connection.password").into()));
        Ok(Self { client: client.map_err(Error::new)?, urls, login })
    }

    /// One that exists, or an alias, keeps the mapping that it has.
    pub(super) async fn create_index(&mut self, name: &str, mapping: &Json) -> Result<()> {
        if self.call(Method::HEAD, name, Vec::new()).await?.0 == 200 {
            return Ok(());
        }
        match self.call(Method::PUT, name, json!({"mappings": mapping}).to_string().into()).await? {
            (200, _) => Ok(()),
            (_, reply) if reply["error"]["type"] == "resource_already_exists_exception" => Ok(()),
            (status, reply) => {
                Err(refusal(status, &reply).within(format_args!("cannot create the index {name}")))
            }
        }
    }

    /// The result of each of the `count` operations.
    pub(super) async fn bulk(&mut self, lines: Vec<u8>, count: usize) -> Result<Vec<Json>> {
        let (status, mut reply) = self.call(Method::POST, "_bulk", lines).await?;
        let Some(items) =
            reply.get_mut("items").and_then(Json::as_array_mut).filter(|it| it.len() == count)
        else {
            return Err(refusal(status, &reply));
        };
        Ok(items
            .iter_mut()
            .map(|it| {
                it.as_object_mut()
                    .and_then(|it| it.values_mut().next())
                    .map(Json::take)
                    .unwrap_or_default()
            })
            .collect())
    }

    async fn call(&mut self, method: Method, path: &str, body: Vec<u8>) -> Result<(u16, Json)> {
        let mut url = self.urls[0].clone();
        let origin = url.origin().ascii_serialization();
        _ = url.path_segments_mut().map(|mut it| _ = it.pop_if_empty().push(path));
        let media_type = if path == "_bulk" { "application/x-ndjson" } else { "application/json" };
        let mut request =
            self.client.request(method, url).header(CONTENT_TYPE, media_type).body(body);
        if let Some((user, password)) = &self.login {
            request = request.basic_auth(user, Some(password));
        }
        let exchange = async {
            let (mut response, mut bytes) = (request.send().await?, Vec::new());
            while let Some(chunk) =
                response.chunk().await?.filter(|_| bytes.len() < MAX_REPLY_BYTES)
            {
                bytes.extend(chunk);
            }
            Ok((response.status().as_u16(), serde_json::from_slice(&bytes).unwrap_or_default()))
        };
        let outcome = match exchange.await {
            Ok((status @ (429 | 500..), reply)) => Err(Error::passing(refusal(status, &reply))),
            outcome => outcome.map_err(|it| Error::passing(moldau_net::web_failure(it))),
        };
        outcome.map_err(|it| it.within(origin)).inspect_err(|_| self.urls.rotate_left(1))
    }
}

fn refusal(status: u16, reply: &Json) -> Error {
    let reason = reply["error"]["reason"].as_str().unwrap_or(match status {
        401 | 403 => "check `connection.username` and `connection.password`",
        413 => "lower `bulk.size.bytes`",
        429 => "it is overloaded",
        _ => "is that Elasticsearch?",
    });
    Error::new(format!("the server has answered {status}: {reason}"))
}
