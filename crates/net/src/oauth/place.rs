//! A file or a web address that a setting names. Errors leave the address out: it may hold a secret.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use moldau_config::SecurityConfig;
use reqwest::{Client, RequestBuilder, Url};

use crate::{SetupError, web_client, web_failure};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

pub(super) enum Place {
    File(PathBuf),
    Web(Client, Url),
}

impl Place {
    /// A web server's certificate may come from the system's authorities or the truststore's.
    pub(super) fn new(key: &str, text: &str, config: &SecurityConfig) -> Result<Self, SetupError> {
        let unusable =
            || SetupError::Other(format!("`{key}` must be an https://, http:// or file: URL"));
        let url = Url::parse(text).map_err(|_| unusable())?;
        let tls = match url.scheme() {
            "file" => return url.to_file_path().map(Self::File).map_err(|()| unusable()),
            "http" => None,
            "https" => Some(config),
            _ => return Err(unusable()),
        };
        let client = web_client(tls)?
            // A node asks from several runtimes, and a kept connection would belong to one.
            .pool_max_idle_per_host(0)
            .timeout(TIMEOUT)
            .build()
            .map_err(|error| SetupError::Other(format!("cannot use `{key}`: {error}")))?;
        Ok(Self::Web(client, url))
    }
}

pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    (File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)))
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?;
    if bytes.len() > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// The error's kind is `PermissionDenied` if the server has refused the credentials.
pub(super) async fn download(request: RequestBuilder) -> io::Result<Vec<u8>> {
    let mut response = request.send().await.map_err(web_failure)?;
    let status = response.status();
    if !status.is_success() {
        let is_refusal = matches!(status.as_u16(), 400 | 401 | 403);
        let kind = if is_refusal { io::ErrorKind::PermissionDenied } else { io::ErrorKind::Other };
        return Err(io::Error::new(kind, format!("the server has answered {status}")));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(web_failure)? {
        bytes.extend(chunk);
        if bytes.len() > MAX_BYTES {
            return Err(too_large());
        }
    }
    Ok(bytes)
}

fn too_large() -> io::Error {
    io::Error::other("it is larger than 1 MiB")
}
