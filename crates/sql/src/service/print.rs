//! PRINT: a topic's records, whatever their formats.

use moldau_client::consumer::Position;
use moldau_expr::Type;
use moldau_expr::values::text;
use moldau_formats::{Guess, Timestamp};

use super::passing::Outlet;
use super::{Call, Feed};
use crate::error::{Result, hint, refuse};
use crate::source::{Column, Role};
use crate::syntax::Print;
use crate::world::World;

impl Call {
    pub(super) fn print(&self, print: &Print, outlet: &mut Outlet) -> Result<Option<&'static str>> {
        let all = Vec::from_iter(
            self.world.wait(self.world.admin().list_topics())?.into_iter().map(|it| it.name),
        );
        let Some(topic) = all
            .iter()
            .filter(|it| it.eq_ignore_ascii_case(&print.topic))
            .min_by_key(|it| **it != print.topic)
        else {
            refuse!(
                "there is no topic {}{}",
                print.topic,
                hint(&print.topic, all.iter().map(String::as_str))
                    .unwrap_or("; SHOW TOPICS lists them".into())
            );
        };
        outlet.become_push("print")?;
        let columns = [
            ("ROWTIME", Type::String),
            ("KEY", Type::String),
            ("VALUE", Type::String),
            ("PARTITION", Type::Int),
        ];
        outlet
            .begin_with(&columns.map(|(name, ty)| Column::new(name, ty, Role::Value)), print.limit);
        let (mut feed, mut count) = (
            Feed::open(
                &self.world,
                &[(
                    topic,
                    if print.from_beginning { Position::Earliest } else { Position::Latest },
                )],
            )?,
            0,
        );
        while outlet.is_open() {
            outlet.flush();
            feed.next(false, |record| {
                count += 1;
                let shown = |bytes: Option<&[u8]>| {
                    bytes.map(|it| self.readable(it).into()).unwrap_or_default()
                };
                let row = || {
                    vec![
                        text(&Timestamp::from_millis(record.timestamp()).into()).into(),
                        shown(record.key()),
                        shown(record.value()),
                        record.partition().into(),
                    ]
                };
                if (count - 1) % print.interval == 0 {
                    outlet.put(row().into())?;
                }
                Ok(outlet.is_open())
            })?;
        }
        Ok(Some(if outlet.is_full() { "Limit Reached" } else { "Query Completed" }))
    }

    /// By its schema, as text, as a number, or else in hexadecimal.
    fn readable(&self, bytes: &[u8]) -> String {
        let guess = Guess::of(
            Some(bytes),
            Guess::schema_id(Some(bytes))
                .and_then(|it| self.world.schemas().by_id(it).ok())
                .as_ref(),
        );
        match guess.format {
            "hex" if let Ok(four) = bytes.try_into() => i32::from_be_bytes(four).to_string(),
            "hex" if let Ok(eight) = bytes.try_into() => i64::from_be_bytes(eight).to_string(),
            _ => guess.text(),
        }
    }
}
