//! ListConfigResources: the topics, the brokers, and the groups that have settings of their own.

use moldau_auth::acl::Operation;
use moldau_metadata::Image;
use moldau_wire::ErrorCode;
use moldau_wire::messages::resource_type::{BROKER, GROUP, TOPIC};
use moldau_wire::messages::{
    ListConfigResourcesRequest, ListConfigResourcesResponse, ListedResource,
};

use super::{Context, Handler};

// Kafka has these two as well. Here there are never any.
const BROKER_LOGGER: i8 = 8;
const CLIENT_METRICS: i8 = 16;

const KNOWN: [i8; 5] = [GROUP, CLIENT_METRICS, BROKER_LOGGER, BROKER, TOPIC];

impl Handler for ListConfigResourcesRequest {
    async fn handle(self, cx: &mut Context) -> ListConfigResourcesResponse {
        if let Err(error_code) = cx.require_on_cluster(Operation::DescribeConfigs) {
            return ListConfigResourcesResponse { error_code, ..Default::default() };
        }
        let wanted = match self.resource_types.as_slice() {
            _ if cx.version == 0 => &[CLIENT_METRICS][..],
            [] => &KNOWN,
            named => named,
        };
        let mut response = ListConfigResourcesResponse::default();
        if !wanted.iter().all(|kind| KNOWN.contains(kind)) {
            response.error_code = ErrorCode::UNSUPPORTED_VERSION;
            return response;
        }
        let view = cx.node.view.load();
        for resource_type in KNOWN.into_iter().filter(|kind| wanted.contains(kind)) {
            let names = names(&view.image, resource_type).into_iter();
            response.resources.extend(names.map(|name| ListedResource { name, resource_type }));
        }
        response
    }
}

fn names(image: &Image, resource_type: i8) -> Vec<String> {
    match resource_type {
        GROUP => image.group_configs().map(|(group_id, _)| group_id.to_owned()).collect(),
        BROKER => image.running_brokers().map(|broker| broker.id.to_string()).collect(),
        TOPIC => image.topics().map(|topic| topic.name.clone()).collect(),
        _ => Vec::new(),
    }
}
