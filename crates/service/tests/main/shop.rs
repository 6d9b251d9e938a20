//! A small service with a route for each thing that can go wrong.

use std::convert::Infallible;
use std::io::Write;
use std::net::{IpAddr, TcpStream};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_config::{Endpoint, SecurityConfig};
use moldau_service::{
    ApiError, Credentials, Json, Limits, Listener, Login, LoginError, Server, Service,
};
use serde_json::Value;
use tokio::sync::Notify;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

/// Only a test that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Shop {
    pub(crate) server: Server,
    pub(crate) address: String,
    /// Hears when `/wait` has begun, and when `/endless` is given up.
    pub(crate) news: mpsc::Receiver<()>,
    /// Lets `/wait` answer.
    pub(crate) release: Arc<Notify>,
}

pub(crate) enum Staff {
    NoLogin,
    /// Her password is `sé:cret` and her token `t0ken`.
    OnlyAlice,
}

impl Login for Staff {
    type Person = &'static str;

    fn anonymous(&self) -> Option<&'static str> {
        matches!(self, Self::NoLogin).then_some("anybody")
    }

    async fn log_in(&self, shown: Credentials, _: IpAddr) -> Result<&'static str, LoginError> {
        match shown {
            Credentials::Password { user, password }
                if user == "alice" && password == "sé:cret" =>
            {
                Ok("alice")
            }
            Credentials::Token(token) if token == "t0ken" => Ok("alice"),
            Credentials::Token(token) if token == "later" => {
                Err(LoginError::Unavailable("no broker".into()))
            }
            _ => Err(LoginError::Refused),
        }
    }
}

#[utoipa::path(get, path = "/me", responses((status = 200, body = str)))]
async fn me(Extension(person): Extension<&'static str>, headers: HeaderMap) -> &'static str {
    assert!(!headers.contains_key("authorization"));
    assert!(moldau_service::is_service_thread());
    person
}

#[utoipa::path(get, path = "/items/{id}", responses((status = 404, body = ApiError)))]
async fn item(Path(id): Path<u8>) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, format!("no item {id}")).with_code(40401)
}

async fn bug() {
    panic!("a planted bug");
}

struct TellOnDrop(mpsc::Sender<()>);

impl Drop for TellOnDrop {
    fn drop(&mut self) {
        _ = self.0.send(());
    }
}

pub(crate) fn endpoint(scheme: &str) -> Endpoint {
    Endpoint { name: scheme.into(), address: "127.0.0.1:0".parse().unwrap() }
}

impl Shop {
    pub(crate) fn open(staff: Staff, adjust: impl FnOnce(&mut Limits)) -> Self {
        let listener = Listener::bind(&endpoint("HTTP"), &SecurityConfig::default());
        Self::open_at(listener.unwrap(), staff, adjust)
    }

    pub(crate) fn open_at(
        listener: Listener,
        staff: Staff,
        adjust: impl FnOnce(&mut Limits),
    ) -> Self {
        // So that only the limit under test can end a wait.
        let mut limits = Limits::default();
        let Limits { header_time, body_time, reply_time, stall_time, stop_time, .. } = &mut limits;
        for time in [header_time, body_time, reply_time, stall_time, stop_time] {
            *time = PATIENCE * 2;
        }
        adjust(&mut limits);

        let ((tell, news), release) = (mpsc::channel(), Arc::new(Notify::new()));
        let (begun, released) = (tell.clone(), release.clone());
        let wait = async move || {
            begun.send(()).unwrap();
            released.notified().await;
            "done"
        };
        let endless = async move || {
            let witness = TellOnDrop(tell.clone());
            Body::from_stream(futures_util::stream::repeat_with(move || {
                let _kept = &witness;
                Ok::<_, Infallible>(Bytes::from_static(&[b'x'; 1 << 16]))
            }))
        };
        let guarded = OpenApiRouter::default()
            .routes(routes!(me))
            .route("/echo", post(async |Json(value): Json<Value>| Json(value)))
            .route("/count", post(async |body: Bytes| body.len().to_string()));
        let open = OpenApiRouter::default()
            .routes(routes!(item))
            .route("/bug", get(bug))
            .route("/wait", get(wait))
            .route("/endless", get(endless));
        let address = listener.url().split_once("://").unwrap().1.to_owned();
        let service = Service::new("shop", staff, limits).routes(|| guarded).open_routes(|| open);
        Self { server: service.start(vec![listener]).unwrap(), address, news, release }
    }

    pub(crate) fn ask(&self, line: &str, headers: &[&str], body: &str) -> String {
        ask(&self.address, line, headers, body)
    }
}

pub(crate) fn send(address: &str, bytes: &str) -> TcpStream {
    let mut tcp = TcpStream::connect(address).unwrap();
    tcp.set_read_timeout(Some(PATIENCE)).unwrap();
    tcp.write_all(bytes.as_bytes()).unwrap();
    tcp
}

/// `line` is such as `GET /me`.
pub(crate) fn request(line: &str, headers: &[&str], body: &str) -> String {
    let has_host = headers.iter().any(|header| header.starts_with("Host:"));
    let all = headers.iter().chain((!has_host).then_some(&"Host: localhost:80"));
    let headers = String::from_iter(all.map(|header| format!("{header}\r\n")));
    let length = body.len();
    format!(
        "{line} HTTP/1.1\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
    )
}

/// The status and the body, as in `200 alice`.
pub(crate) fn ask(address: &str, line: &str, headers: &[&str], body: &str) -> String {
    summary(&rest(send(address, &request(line, headers, body))))
}

/// All that comes until the service hangs up.
pub(crate) fn rest(tcp: TcpStream) -> String {
    std::io::read_to_string(tcp).unwrap()
}

pub(crate) fn summary(reply: &str) -> String {
    format!("{} {}", &reply[9..12], reply.split_once("\r\n\r\n").unwrap().1)
}

pub(crate) fn basic(user_and_password: &str) -> String {
    format!("Authorization: Basic {}", BASE64_STANDARD.encode(user_and_password))
}

/// Requires the one shape of errors, with `part` in its message.
#[track_caller]
pub(crate) fn assert_refused(answer: &str, code: u16, part: &str) {
    assert_eq!(answer[..3], code.to_string()[..3], "{answer}");
    let body: Value = serde_json::from_str(&answer[4..]).expect(answer);
    assert_eq!(body["error_code"], code);
    assert!(body["message"].as_str().unwrap().contains(part), "{part:?} is not in {answer}");
}
