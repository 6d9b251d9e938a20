//! What the example programs share. Each takes a broker's address as its argument:
//!
//! ```text
//! cargo run -p examples --bin payments-producer [HOST:PORT]
//! cargo run -p examples --bin payments-consumer [HOST:PORT]
//! cargo run -p examples --bin payments-fees [HOST:PORT]
//! cargo run -p examples --bin signed-records [HOST:PORT]
//! ```

pub mod signing;

use moldau_client::{Client, Result};

pub const PAYMENTS: &str = "payments";
pub const FEES: &str = "fees";

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Payment {
    pub account: String,
    pub cents: i64,
}

pub async fn connect() -> Result<Client> {
    Client::connect(std::env::args().nth(1).as_deref().unwrap_or("127.0.0.1:9092")).await
}
