//! Writes every line of the topic `faust` to `faust-shout`, in upper case.

use moldau_streams::Builder;

fn main() -> anyhow::Result<()> {
    let builder = Builder::new();
    builder
        .stream::<Option<Vec<u8>>, Option<String>>("faust")
        .map_values(|line| line.map(|it| it.to_uppercase()))
        .to("faust-shout");
    Ok(builder.build()?.run(stream_examples::config("shout"))?)
}
