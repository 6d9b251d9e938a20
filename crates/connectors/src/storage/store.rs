//! Reaching a bucket, a file system or a directory.

use std::time::Duration;

use futures_util::TryStreamExt;
use hdfs_native_object_store::HdfsObjectStoreBuilder;
use moldau_connect::{Config, Error, Result, Roots, Setting};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use url::Url;

use super::Service;

/// For one call, with its retries. Less than the time after which the group gives a consumer up.
const PATIENCE: Duration = Duration::from_secs(240);
const TIME_FOR_RETRIES: Duration = Duration::from_secs(20);

pub(crate) struct S3;
pub(crate) struct Hdfs;

/// Its paths are relative, with slashes.
pub(crate) struct Store {
    objects: Box<dyn ObjectStore>,
    base: Path,
    /// For a local directory.
    roots: Option<Roots>,
}

impl Service for S3 {
    const CLASSES: &[&str] = &["io.confluent.connect.s3.S3SinkConnector"];
    const NAMES_LAST_OFFSET: bool = false;
    const SETTINGS: &[Setting] = &[
        Setting::choice("format.class", super::format::CLASSES, "The files' format.").required(),
        Setting::text("s3.bucket.name", "The bucket."),
        Setting::text("s3.region", "Its region.").default("us-west-2"),
        Setting::text("aws.access.key.id", "The key to log in with."),
        Setting::secret("aws.secret.access.key", "Its secret."),
        Setting::choice(
            "s3.credentials.provider.class",
            &["DefaultAWSCredentialsProviderChain", "DefaultCredentialsProvider"],
            "Without a key, the worker's `AWS_*` variables or its machine's role are used, and only with AWS itself.",
        ),
        Setting::choice(
            "s3.compression.type",
            &["none", "gzip"],
            "How JSON, text and bytes are compressed.",
        ),
    ];

    fn store(config: &Config, roots: &Roots) -> Result<Store> {
        let url = address(config)?;
        if let Some(local) = url.as_ref().filter(|it| it.scheme() == "file") {
            return Store::local(local, roots);
        }
        let mut builder = match config.get("aws.access.key.id") {
            Some(id) => AmazonS3Builder::new()
                .with_access_key_id(id)
                .with_secret_access_key(config.text("aws.secret.access.key")),
            // Whoever names a server must not get the worker's own token sent there.
            None if url.is_some() => AmazonS3Builder::new().with_skip_signature(true),
            None => AmazonS3Builder::from_env(),
        };
        builder = url.iter().fold(builder, |builder, url| {
            builder.with_endpoint(url.as_str().trim_end_matches('/'))
        });
        let options = ClientOptions::new()
            .with_allow_http(url.is_some_and(|it| it.scheme() == "http"))
            .with_timeout(PATIENCE);
        let builder = (builder
            .with_bucket_name(config.text("s3.bucket.name"))
            .with_region(config.text("s3.region")))
        .with_client_options(options)
        .with_retry(RetryConfig { retry_timeout: TIME_FOR_RETRIES, ..RetryConfig::default() });
        Ok(Store {
            objects: Box::new(builder.build().map_err(Error::new)?),
            base: Path::default(),
            roots: None,
        })
    }
}

impl Service for Hdfs {
    const CLASSES: &[&str] = &[
        "io.confluent.connect.hdfs.HdfsSinkConnector",
        "io.confluent.connect.hdfs3.Hdfs3SinkConnector",
    ];
    const NAMES_LAST_OFFSET: bool = true;
    const SETTINGS: &[Setting] = &[
        Setting::choice("format.class", super::format::CLASSES, "The files' format."),
        Setting::text("hdfs.url", "`hdfs://HOST:PORT`, in place of `store.url`."),
    ];

    fn store(config: &Config, roots: &Roots) -> Result<Store> {
        let url = address(config)?.ok_or_else(|| Error::setting("hdfs.url", "it has to be set"))?;
        if url.scheme() == "file" {
            return Store::local(&url, roots);
        }
        let objects = HdfsObjectStoreBuilder::new()
            .with_url(&url[..url::Position::BeforePath])
            .build()
            .map_err(Error::new)?;
        Ok(Store {
            objects: Box::new(objects),
            base: Path::from_url_path(url.path()).map_err(Error::new)?,
            roots: None,
        })
    }
}

fn address(config: &Config) -> Result<Option<Url>> {
    let key = if config.get("store.url").is_some() { "store.url" } else { "hdfs.url" };
    let is_s3 = config.get("s3.compression.type").is_some();
    let schemes: &[&str] =
        if is_s3 { &["http", "https", "file"] } else { &["hdfs", "viewfs", "file"] };
    let parse = |text| {
        let url = Url::parse(text).ok().filter(|it| schemes.contains(&it.scheme()));
        url.ok_or_else(|| {
            Error::setting(key, format!("it has to begin with {}://", schemes.join(":// or ")))
        })
    };
    config.get(key).map(parse).transpose()
}

pub(super) fn check(config: &Config, roots: &Roots) -> Result<()> {
    let is_plain = |key| {
        config
            .get(key)
            .is_some_and(|it| it.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)))
    };
    match (address(config)?, config.get("s3.compression.type")) {
        (Some(url), _) if url.scheme() == "file" => {
            let store = Store::local(&url, roots).map_err(|it| Error::setting("store.url", it))?;
            ["topics.dir", "logs.dir"].into_iter().try_for_each(|key| {
                store.locate(config.text(key)).map(drop).map_err(|it| Error::setting(key, it))
            })
        }
        (None, None) => Err(Error::setting("hdfs.url", "it has to be set, as hdfs://HOST:PORT")),
        // Both become part of a host's name.
        (_, Some(_)) => (["s3.bucket.name", "s3.region"].into_iter().find(|it| !is_plain(it)))
            .map_or(Ok(()), |key| {
                Err(Error::setting(key, "it has to be set, with letters, digits, dots and dashes"))
            }),
        _ => Ok(()),
    }
}

impl Store {
    fn local(url: &Url, roots: &Roots) -> Result<Self> {
        let directory = url
            .to_file_path()
            .map_err(|()| Error::new("a local directory is file:///PATH, with three slashes"))?;
        let base = Path::from_absolute_path(roots.resolve(directory)?).map_err(Error::new)?;
        Ok(Self {
            objects: Box::new(LocalFileSystem::new().with_fsync(true)),
            base,
            roots: Some(roots.clone()),
        })
    }

    fn locate(&self, path: &str) -> Result<Path> {
        let parts = Vec::from_iter(
            self.base.as_ref().split('/').chain(path.split('/')).filter(|it| !it.is_empty()),
        );
        let whole = Path::parse(parts.join("/")).map_err(Error::new)?;
        self.roots.iter().try_for_each(|it| it.resolve(format!("/{whole}")).map(drop))?;
        Ok(whole)
    }

    /// Readers see all of it or nothing.
    pub(super) async fn put(&self, path: &str, bytes: Vec<u8>) -> Result<()> {
        let missing = || Error::new(format!("cannot write {path}; does the bucket exist?"));
        found(self.objects.put(&self.locate(path)?, bytes.into()))
            .await?
            .map(drop)
            .ok_or_else(missing)
    }

    /// `None` if there is no such file.
    pub(super) async fn get(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let path = self.locate(path)?;
        Ok(found(async { self.objects.get(&path).await?.bytes().await }).await?.map(Into::into))
    }

    /// Likewise.
    pub(super) async fn size(&self, path: &str) -> Result<Option<u64>> {
        Ok(found(self.objects.head(&self.locate(path)?)).await?.map(|it| it.size))
    }

    /// Does nothing if that has been done.
    pub(super) async fn rename(&self, from: &str, to: &str) -> Result<()> {
        if self.size(from).await?.is_some() {
            found(self.objects.rename(&self.locate(from)?, &self.locate(to)?)).await?;
        }
        Ok(())
    }

    pub(super) async fn empty(&self, directory: &str) -> Result<()> {
        let files =
            found(self.objects.list(Some(&self.locate(directory)?)).try_collect::<Vec<_>>())
                .await?;
        for file in files.unwrap_or_default() {
            found(self.objects.delete(&file.location)).await?;
        }
        Ok(())
    }
}

async fn found<T>(call: impl Future<Output = object_store::Result<T>>) -> Result<Option<T>> {
    match tokio::time::timeout(PATIENCE, call).await {
        Ok(Err(object_store::Error::NotFound { .. })) => Ok(None),
        Ok(outcome) => outcome.map(Some).map_err(Error::passing),
        Err(_) => Err(Error::passing(format!("the store has not answered for {PATIENCE:?}"))),
    }
}
