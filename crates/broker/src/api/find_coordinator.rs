//! FindCoordinator: the leader of the offsets partition that a group hashes to.

use moldau_groups::partition_for;
use moldau_metadata::{Image, OFFSETS_TOPIC};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{Coordinator, FindCoordinatorRequest, FindCoordinatorResponse};

use super::auto_create::auto_create;
use super::{Context, Handler};

const FIRST_WITH_MANY_KEYS: i16 = 4;
const GROUP: i8 = 0;

impl Handler for FindCoordinatorRequest {
    async fn handle(self, cx: &mut Context) -> FindCoordinatorResponse {
        let image = cx.node.view.load().image.clone();
        if self.key_type == GROUP && image.topic(OFFSETS_TOPIC).is_none() {
            auto_create(cx, vec![OFFSETS_TOPIC.to_owned()]).await;
        }
        let find = |key| find(&image, &cx.listener, self.key_type, key);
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

fn find(image: &Image, listener: &str, key_type: i8, key: String) -> Coordinator {
    let leader = image.topic(OFFSETS_TOPIC).and_then(|topic| {
        let partition = topic.partition(partition_for(&key, topic.partitions.len() as i32))?;
        Some((partition.leader, image.broker(partition.leader)?.endpoint(listener)?))
    });
    let nobody = Coordinator { key, node_id: -1, port: -1, ..Default::default() };
    match leader {
        // Not retriable, so that a transactional producer fails at once and says why.
        _ if key_type != GROUP => Coordinator {
            error_code: ErrorCode::INVALID_REQUEST,
            error_message: Some("this release has no transactions and no share groups".into()),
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
