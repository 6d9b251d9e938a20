//! ElectLeaders: preferred and unclean elections on request. Partitions fail independently.

use moldau_config::Settings;
use moldau_metadata::{Image, NO_LEADER};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{ElectLeadersRequest, ElectLeadersResponse, TopicResults};

use crate::draft::{Draft, Edit};
use crate::refusal::{partition_result, refuse};
use crate::{Proposal, Refusable, Refusal};

pub fn elect_leaders(
    image: &Image,
    settings: &Settings,
    request: &ElectLeadersRequest,
) -> Proposal<ElectLeadersResponse> {
    let elect = match request.election_type {
        ElectLeadersRequest::PREFERRED => preferred,
        ElectLeadersRequest::UNCLEAN => unclean,
        other => {
            let message =
                format!("election type {other} is unknown; use 0 (preferred) or 1 (unclean)");
            let refusal = Refusal::new(ErrorCode::INVALID_REQUEST, message);
            return Proposal::unchanged(request.refuse(&refusal));
        }
    };
    let mut draft = Draft::new(image, settings);
    let mut elect_in = |name: &str, indexes: &mut dyn Iterator<Item = i32>| {
        let results =
            indexes.map(|index| partition_result(index, draft.edit_named(name, index, elect)));
        TopicResults { name: name.into(), partitions: results.collect() }
    };
    let topics = match &request.topics {
        Some(topics) => topics
            .iter()
            .map(|topic| elect_in(&topic.name, &mut topic.partitions.iter().copied()))
            .collect(),
        None => image
            .topics()
            .filter_map(|topic| {
                let mut results = elect_in(&topic.name, &mut (0..topic.partitions.len() as i32));
                results.partitions.retain(|it| it.error_code != ErrorCode::ELECTION_NOT_NEEDED);
                (!results.partitions.is_empty()).then_some(results)
            })
            .collect(),
    };
    draft.finish(ElectLeadersResponse { topics, ..Default::default() })
}

fn preferred(edit: &mut Edit<'_>) -> Result<(), Refusal> {
    let preferred = edit.state.replicas[0];
    if edit.state.leader == preferred {
        refuse!(ELECTION_NOT_NEEDED, "the preferred leader already leads");
    }
    if !edit.elect_preferred() {
        refuse!(
            PREFERRED_LEADER_NOT_AVAILABLE,
            "broker {preferred} is not running or not in sync; try again once it has caught up"
        );
    }
    Ok(())
}

fn unclean(edit: &mut Edit<'_>) -> Result<(), Refusal> {
    if edit.state.leader != NO_LEADER {
        refuse!(ELECTION_NOT_NEEDED, "the partition has a leader");
    }
    edit.elect(true);
    if edit.state.leader == NO_LEADER {
        refuse!(
            ELIGIBLE_LEADERS_NOT_AVAILABLE,
            "none of the brokers {:?} is running; start one",
            edit.state.replicas
        );
    }
    Ok(())
}
