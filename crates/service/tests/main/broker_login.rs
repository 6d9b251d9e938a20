//! Logins that a real node checks.

use axum::Extension;
use axum::extract::Path;
use axum::routing::get;
use moldau_client::admin::{Acl, Admin, Operation, ResourcePattern, ResourceType};
use moldau_client::{Client, ClientConfig};
use moldau_config::SecurityConfig;
use moldau_service::{BrokerLogin, Limits, Listener, Person, Server, Service};
use moldau_testkit::{TestNode, TokenIssuer};
use tokio::runtime::Runtime;
use utoipa_axum::router::OpenApiRouter;

use crate::shop::{ask, assert_refused, basic, endpoint};

/// `/read/TOPIC` demands a right, and `/users` uses the person's client for what few may do.
struct Desk {
    _server: Server,
    address: String,
    own: Admin,
    runtime: Runtime,
}

impl Desk {
    fn open(config: ClientConfig) -> Self {
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(Client::connect_with(config)).unwrap();
        let read = async |Extension(person): Extension<Person>, Path(topic): Path<String>| {
            person.demand(Operation::Read, ResourceType::Topic, &topic).await.map(|()| "ok")
        };
        let users = async |Extension(person): Extension<Person>| {
            Admin::new(person.client()).list_users().await.is_ok().to_string()
        };
        let routes =
            OpenApiRouter::default().route("/read/{topic}", get(read)).route("/users", get(users));
        let listener = Listener::bind(&endpoint("HTTP"), &SecurityConfig::default()).unwrap();
        let address = listener.url().replace("http://", "");
        let own = Admin::new(&client);
        let service = Service::new("desk", BrokerLogin::new(client), Limits::default());
        Self {
            _server: service.routes(|| routes).start(vec![listener]).unwrap(),
            address,
            own,
            runtime,
        }
    }

    /// The service is a super user. Alice may read `orders`.
    fn with_alice(issuer: &TokenIssuer, mechanism: &str) -> (TestNode, Self) {
        let node = TestNode::start_with(&[
            ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
            ("sasl.enabled.mechanisms", &format!("{mechanism},OAUTHBEARER")),
            ("sasl.oauthbearer.jwks.endpoint.url", &issuer.jwks_url()),
            ("authorizer.class.name", "standard"),
            ("sasl.username", "desk"),
            ("sasl.password", "desk-secret"),
        ]);
        let mut config = ClientConfig::new(node.bootstrap_servers());
        for (key, value) in [
            ("security.protocol", "SASL_PLAINTEXT"),
            ("sasl.mechanism", mechanism),
            ("sasl.username", "desk"),
            ("sasl.password", "desk-secret"),
        ] {
            config.set(key, value).unwrap();
        }
        let desk = Self::open(config);
        let orders = ResourcePattern::literal(ResourceType::Topic, "orders");
        desk.runtime.block_on(async {
            desk.own.set_password("alice", "sé:cret").await.unwrap();
            desk.own
                .create_acls(&[Acl::allow("User:alice", Operation::Read, orders)])
                .await
                .unwrap();
        });
        (node, desk)
    }

    fn get(&self, path: &str, login: &str) -> String {
        ask(&self.address, &format!("GET {path}"), &[login], "")
    }
}

fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

#[test]
fn a_person_has_their_own_rights_and_never_the_services() {
    let issuer = TokenIssuer::new();
    for mechanism in ["SCRAM-SHA-256", "PLAIN"] {
        let (_node, desk) = Desk::with_alice(&issuer, mechanism);
        assert_eq!(desk.get("/users", &basic("desk:desk-secret")), "200 true");
        for alice in [basic("alice:sé:cret"), bearer(&issuer.token("alice"))] {
            assert_eq!(desk.get("/read/orders", &alice), "200 ok");
            assert_refused(&desk.get("/read/wages", &alice), 40301, "needs Read on");
            assert_eq!(desk.get("/users", &alice), "200 false");
        }
        let forged = bearer(&TokenIssuer::new().token("alice"));
        for wrong in [basic("alice:guess"), basic("alice:"), basic(":"), bearer("a b"), forged] {
            assert_refused(&desk.get("/read/orders", &wrong), 401, "the login has failed");
        }
    }
}

#[test]
fn a_login_is_remembered_and_a_failure_is_not() {
    let (mut node, desk) = Desk::with_alice(&TokenIssuer::new(), "SCRAM-SHA-512");
    let (old, new) = (basic("alice:sé:cret"), basic("alice:new"));
    assert_eq!(desk.get("/read/orders", &old), "200 ok");
    assert_refused(&desk.get("/read/orders", &new), 401, "has failed");
    desk.runtime.block_on(desk.own.set_password("alice", "new")).unwrap();
    assert_eq!([old, new].map(|login| desk.get("/read/orders", &login)), ["200 ok"; 2]);

    node.stop();
    assert_refused(&desk.get("/read/orders", &basic("bob:x")), 503, "the brokers do not answer");
}

#[test]
fn a_broker_without_sasl_asks_nobody_to_log_in() {
    let node = TestNode::start();
    let desk = Desk::open(ClientConfig::new(node.bootstrap_servers()));
    assert_eq!(ask(&desk.address, "GET /read/orders", &[], ""), "200 ok");
}
