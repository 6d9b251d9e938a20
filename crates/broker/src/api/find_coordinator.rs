//! FindCoordinator: the leader of the partition that a group or transactional id hashes to.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_metadata::{Image, OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{Coordinator, FindCoordinatorRequest, FindCoordinatorResponse};

use super::auto_create::auto_create;
use super::{Context, Handler};
use crate::coordinator::place_of;

const FIRST_WITH_MANY_KEYS: i16 = 4;
/// By key type.
const KINDS: [(&str, ResourceType); 2] =
    [(OFFSETS_TOPIC, ResourceType::Group), (TRANSACTIONS_TOPIC, ResourceType::TransactionalId)];

impl Handler for FindCoordinatorRequest {
    async fn handle(self, cx: &mut Context) -> FindCoordinatorResponse {
        let image = cx.node.view.load().image.clone();
        let kind = KINDS.get(self.key_type as usize).copied();
        let keys = if cx.version >= FIRST_WITH_MANY_KEYS { self.keys } else { vec![self.key] };
        let mut coordinators: Vec<_> =
            keys.into_iter().map(|key| find(cx, &image, kind, key)).collect();
        if let Some((missing, _)) = kind.filter(|(topic, _)| image.topic(topic).is_none())
            && coordinators.iter().any(|it| it.error_code == ErrorCode::COORDINATOR_NOT_AVAILABLE)
        {
            auto_create(cx, vec![missing.to_owned()]).await;
        }
        if cx.version >= FIRST_WITH_MANY_KEYS {
            return FindCoordinatorResponse { coordinators, ..Default::default() };
        }
        let Coordinator { node_id, host, port, error_code, error_message, .. } =
            coordinators.remove(0);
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

fn find(
    cx: &Context,
    image: &Image,
    kind: Option<(&str, ResourceType)>,
    key: String,
) -> Coordinator {
    let nobody = Coordinator { key, node_id: -1, port: -1, ..Default::default() };
    let Some((topic, kind)) = kind else {
        // Not retriable, so that a share consumer fails at once and says why.
        return Coordinator {
            error_code: ErrorCode::INVALID_REQUEST,
            error_message: Some("this release has no share groups".into()),
            ..nobody
        };
    };
    if let Err(error_code) = cx.require(Operation::Describe, kind, &nobody.key) {
        return Coordinator { error_code, ..nobody };
    }
    let leader = place_of(image, topic, &nobody.key)
        .and_then(|(_, leader)| Some((leader, image.broker(leader)?.endpoint(&cx.listener)?)));
    match leader {
        Some((node_id, endpoint)) => Coordinator {
            node_id,
            host: endpoint.host.clone(),
            port: endpoint.port.into(),
            ..nobody
        },
        None => Coordinator { error_code: ErrorCode::COORDINATOR_NOT_AVAILABLE, ..nobody },
    }
}
