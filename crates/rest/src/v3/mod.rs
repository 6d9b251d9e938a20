//! Version 3: the cluster as linked resources, and producing as a stream.

mod acls;
mod brokers;
mod configs;
mod groups;
mod partitions;
mod produce;
mod resource;
mod split;
mod topics;

use moldau_service::Json;
use serde_json::Value;

use crate::Routes;
use crate::refusal::Result;

type Reply = Result<Json<Value>>;

pub(crate) fn all() -> Routes {
    let families = [
        topics::all(),
        partitions::all(),
        configs::all(),
        acls::all(),
        groups::all(),
        produce::all(),
    ];
    brokers::clusters()
        .nest("/clusters/{cluster}", families.into_iter().fold(brokers::all(), Routes::merge))
}
