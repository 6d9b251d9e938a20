//! Counts how often each character speaks in the topic `faust`, and writes every update to
//! `faust-count`, as `NAME: n`.

use moldau_streams::Builder;
use regex_lite::Regex;

fn main() -> anyhow::Result<()> {
    let cue = Regex::new(r"^([A-Z]{2,}\s?([A-Z]*)).*:$")?;
    let builder = Builder::new();
    builder
        .stream::<(), Option<String>>("faust")
        .flat_map_values(move |line| {
            Some(cue.captures(line?.trim_end_matches('\r'))?[1].trim().to_owned())
        })
        .named("speakers")
        .group_by(|_, speaker| speaker.clone())
        .count()
        .map_values(|speaker, count| format!("{speaker}: {count}"))
        .updates()
        .to("faust-count");
    Ok(builder.build()?.run(stream_examples::config("speakers"))?)
}
