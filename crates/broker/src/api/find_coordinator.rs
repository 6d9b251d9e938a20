//! FindCoordinator: the leader of the partition that a group or transactional id hashes to.

use moldau_metadata::{Image, OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{Coordinator, FindCoordinatorRequest, FindCoordinatorResponse};

use super::auto_create::auto_create;
use super::{Context, Handler};
use crate::coordinator::place_of;

const FIRST_WITH_MANY_KEYS: i16 = 4;
/// By key type.
const TOPICS: [&str; 2] = [OFFSETS_TOPIC, TRANSACTIONS_TOPIC];

impl Handler for FindCoordinatorRequest {
    async fn handle(self, cx: &mut Context) -> FindCoordinatorResponse {
        let image = cx.node.view.load().image.clone();
        let topic = TOPICS.get(self.key_type as usize).copied();
        if let Some(missing) = topic.filter(|name| image.topic(name).is_none()) {
            auto_create(cx, vec![missing.to_owned()]).await;
        }
        let find = |key| find(&image, &cx.listener, topic, key);
        if cx.version >= FIRST_WITH_MANY_KEYS {
            let coordinators = self.keys.into_iter().map(find).collect();
            return FindCoordinatorResponse { coordinators, ..Default::default() };
        }
        let Coordinator { node_id, host, port, error_code, error_message, .. } = find(self.key);
        FindCoordinatorResponse {
            error_code,
            error_message,
            node_id,
            host,
            port,
            ..Default::default()
        }
    }
}

fn find(image: &Image, listener: &str, topic: Option<&str>, key: String) -> Coordinator {
    let leader = topic.and_then(|topic| {
        let (_, leader) = place_of(image, topic, &key)?;
        Some((leader, image.broker(leader)?.endpoint(listener)?))
    });
    let nobody = Coordinator { key, node_id: -1, port: -1, ..Default::default() };
    match leader {
        // Not retriable, so that a share consumer fails at once and says why.
        _ if topic.is_none() => Coordinator {
            error_code: ErrorCode::INVALID_REQUEST,
            error_message: Some("this release has no share groups".into()),
            ..nobody
        },
        Some((node_id, endpoint)) => Coordinator {
            node_id,
            host: endpoint.host.clone(),
            port: endpoint.port.into(),
            ..nobody
        },
        None => Coordinator { error_code: ErrorCode::COORDINATOR_NOT_AVAILABLE, ..nobody },
    }
}
