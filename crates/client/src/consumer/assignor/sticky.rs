//! The assignor that moves as little as it can.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;

use super::{Assignment, Assignor, Deal, Member, Subscription, Topic};
use crate::TopicPartition;

/// Leaves partitions where they are unless balance requires a move, so most are never interrupted.
///
/// A move takes two rebalances. In the first the partition goes to nobody, upon which its owner
/// gives it up and joins again; in the second it is free to be dealt.
#[derive(Debug, Clone, Copy, Default)]
pub struct CooperativeSticky;

impl Assignor for CooperativeSticky {
    fn name(&self) -> &str {
        "cooperative-sticky"
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    /// Java clients older than 3.4 look for the generation here, and put theirs here.
    fn user_data(&self, subscription: &Subscription) -> Option<Bytes> {
        Some(Bytes::copy_from_slice(&subscription.generation.to_be_bytes()))
    }

    fn assign(
        &self,
        members: &[Member],
        partition_counts: &BTreeMap<String, i32>,
    ) -> BTreeMap<String, Assignment> {
        let deal = Deal::new(members, partition_counts);
        let claims = newest_claims(&deal.members);
        let mut hands = keep_and_fill(&deal, &claims);
        while let Some((giver, position, taker)) = next_move(&hands) {
            let moved = hands[giver].remove(position);
            hands[taker].push(moved);
        }
        let shares = hands.into_iter().enumerate().map(|(member, hand)| {
            let partitions = hand.into_iter().map(|(_, partition)| partition);
            partitions
                .filter(|partition| claims.get(partition).is_none_or(|c| c.owner == Some(member)))
                .collect()
        });
        deal.finish(shares.collect())
    }
}

struct Claim {
    generation: i32,
    /// `None` if several members claim the partition in one generation: all must let go first.
    owner: Option<usize>,
}

type Claims<'a> = HashMap<&'a TopicPartition, Claim>;

/// What one member is to hold in the end, with what it already owns first.
type Hand<'a> = Vec<(&'a Topic, TopicPartition)>;

/// A member that missed a rebalance may still claim what has since gone to another.
fn newest_claims<'a>(members: &[&'a Member]) -> Claims<'a> {
    let mut claims = Claims::new();
    for (index, member) in members.iter().enumerate() {
        let (generation, owner) = (generation_of(&member.subscription), Some(index));
        for partition in &member.subscription.owned {
            let claim = claims.entry(partition).or_insert(Claim { generation, owner });
            match generation.cmp(&claim.generation) {
                Ordering::Greater => *claim = Claim { generation, owner },
                Ordering::Equal if claim.owner != owner => claim.owner = None,
                _ => {}
            }
        }
    }
    claims
}

fn generation_of(subscription: &Subscription) -> i32 {
    match subscription.user_data.as_deref().map(<[u8; 4]>::try_from) {
        Some(Ok(bytes)) if subscription.generation < 0 => i32::from_be_bytes(bytes),
        _ => subscription.generation,
    }
}

/// Leaves each partition with its owner, and gives each of the rest to its least busy reader.
fn keep_and_fill<'a>(deal: &'a Deal<'_>, claims: &Claims<'_>) -> Vec<Hand<'a>> {
    let mut hands = vec![Hand::new(); deal.members.len()];
    let mut free = Vec::new();
    for topic in &deal.topics {
        for partition in topic.partitions() {
            match claims.get(&partition).and_then(|claim| claim.owner) {
                Some(owner) if topic.is_read_by(owner) => hands[owner].push((topic, partition)),
                _ => free.push((topic, partition)),
            }
        }
    }
    // Those with the least choice go first, and the others even out what they leave.
    free.sort_by_key(|(topic, _)| topic.readers.len());
    for (topic, partition) in free {
        let reader = topic.readers.iter().min_by_key(|&&reader| hands[reader].len());
        hands[*reader.expect("a dealt topic has a reader")].push((topic, partition));
    }
    hands
}

/// A giver, a position in its hand, and a taker that holds at least two fewer.
///
/// Each such move lowers the sum of the squared hand sizes, so they come to an end.
fn next_move(hands: &[Hand<'_>]) -> Option<(usize, usize, usize)> {
    let mut by_size: Vec<usize> = (0..hands.len()).collect();
    by_size.sort_by_key(|&member| hands[member].len());
    by_size.iter().rev().find_map(|&giver| {
        let hand = &hands[giver];
        let mut takers = by_size.iter().take_while(|&&taker| hands[taker].len() + 1 < hand.len());
        takers.find_map(|&taker| {
            let position = hand.iter().rposition(|(topic, _)| topic.is_read_by(taker))?;
            Some((giver, position, taker))
        })
    })
}
