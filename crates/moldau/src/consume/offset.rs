//! `consume --offset`, in kcat's forms.

use std::str::FromStr;

use anyhow::{bail, ensure};
use moldau_client::TopicPartition;
use moldau_client::admin::{Admin, OffsetAt};
use moldau_client::consumer::Position;

#[derive(Debug, Clone, Copy)]
pub(super) enum Offset {
    Beginning,
    End,
    At(i64),
    BeforeEnd(i64),
}

impl FromStr for Offset {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Ok(match (text, text.parse::<i64>()) {
            ("beginning", _) => Self::Beginning,
            ("end", _) => Self::End,
            (_, Ok(number)) if text.starts_with('-') => Self::BeforeEnd(number.saturating_neg()),
            (_, Ok(offset)) => Self::At(offset),
            _ => bail!("write an offset, `beginning`, `end`, or -N for the last N"),
        })
    }
}

impl Offset {
    pub(super) async fn positions(
        self,
        admin: &Admin,
        partitions: Vec<TopicPartition>,
    ) -> anyhow::Result<Vec<(TopicPartition, Position)>> {
        let starts = admin.list_offsets(&partitions, OffsetAt::Earliest).await?;
        let ends = admin.list_offsets(&partitions, OffsetAt::Latest).await?;
        let position = |at: TopicPartition| {
            let [start, end] = [&starts, &ends].map(|all| all.get(&at).copied().unwrap_or(0));
            let offset = match self {
                Self::Beginning => start,
                Self::End => end,
                Self::At(offset) => offset,
                Self::BeforeEnd(count) => start.max(end - count),
            };
            ensure!(
                (start..=end).contains(&offset),
                "{at} has no offset {offset}: it starts at {start} and ends at {end}; choose one \
                 between, or use -o beginning, -o end or another --partition"
            );
            Ok((at, Position::Offset(offset)))
        };
        partitions.into_iter().map(position).collect()
    }
}
