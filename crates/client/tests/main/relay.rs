//! Stands between a client and a node, to lose replies or to advertise another port.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicUsize};

use moldau_testkit::TestNode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

#[derive(Default)]
pub(crate) struct Relay {
    pub(crate) address: String,
    /// What replies give as the node's port. At first the relay's own.
    pub(crate) advertised_port: AtomicU16,
    /// A connection is cut in place of its reply of this number, counted from 1.
    pub(crate) cut_at_reply: AtomicUsize,
    pub(crate) cuts: AtomicUsize,
    pub(crate) connections: AtomicUsize,
    node_port: u16,
}

impl Relay {
    /// Runs until the test's runtime ends.
    pub(crate) async fn start(node: &TestNode) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let relay = Arc::new(Self {
            address: address.to_string(),
            advertised_port: address.port().into(),
            node_port: node.bootstrap_servers().rsplit_once(':').unwrap().1.parse().unwrap(),
            ..Self::default()
        });
        let handle = Arc::clone(&relay);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                relay.connections.fetch_add(1, Relaxed);
                tokio::spawn(Arc::clone(&relay).serve(client));
            }
        });
        handle
    }

    async fn serve(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        let mut node = TcpStream::connect(("127.0.0.1", self.node_port)).await?;
        client.set_nodelay(true).and(node.set_nodelay(true))?;
        let ((mut requests, mut to_client), (mut replies, mut to_node)) =
            (client.split(), node.split());
        let pass_replies = async {
            for count in 1.. {
                let size = replies.read_u32().await?;
                let mut reply = vec![0; size as usize];
                replies.read_exact(&mut reply).await?;
                if count == self.cut_at_reply.load(Relaxed) {
                    self.cuts.fetch_add(1, Relaxed);
                    break;
                }
                self.advertise(&mut reply);
                to_client.write_all(&[&size.to_be_bytes()[..], &reply].concat()).await?;
            }
            Ok(())
        };
        tokio::select! {
            ended = tokio::io::copy(&mut requests, &mut to_node) => ended.map(drop),
            ended = pass_replies => ended,
        }
    }

    fn advertise(&self, reply: &mut [u8]) {
        let encode = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
        let (real, wanted) = (encode(self.node_port), encode(self.advertised_port.load(Relaxed)));
        if let Some(at) = reply.windows(real.len()).position(|bytes| bytes == real) {
            reply[at..at + real.len()].copy_from_slice(&wanted);
        }
    }
}
