//! Delimited text. It is quoted exactly as ksqlDB does, since a key's bytes choose its partition.

use moldau_expr::values::text;
use moldau_formats::{Value, delimited};

use super::{Codec, Places, coerce, in_column};
use crate::error::{Result, refuse};

pub(super) fn read(codec: &Codec, line: &[u8], places: &Places, row: &mut [Value]) -> Result<()> {
    let cells = delimited::cells(codec.delimiter(), line)?;
    if cells.len() != places.len() {
        refuse!(
            "expected {} cells separated by {:?}, found {}",
            places.len(),
            codec.delimiter(),
            cells.len()
        );
    }
    for (((name, ty), cell), place) in codec.columns.iter().zip(cells).zip(places) {
        let Some((place, cell)) = place.zip(cell.filter(|it| !it.is_empty())) else { continue };
        row[place] = coerce(&cell.into(), ty).map_err(|it| in_column(name, &it))?;
    }
    Ok(())
}

pub(super) fn write(values: &[Value], delimiter: char, out: &mut Vec<u8>) {
    let cells = values.iter().enumerate().map(|(index, value)| {
        let cell = match value {
            Value::Null => return String::new(),
            Value::Date(date) => date.0.to_string(),
            Value::Time(time) => time.millis().to_string(),
            Value::Timestamp(at) => at.millis().to_string(),
            _ => text(value),
        };
        let has_odd_start = cell.starts_with(|it| it <= '#')
            || index == 0 && !cell.starts_with(|it: char| it.is_ascii_alphanumeric());
        let needs_quotes = has_odd_start
            || cell.ends_with(|it| it <= ' ')
            || cell.contains([delimiter, '"', '\r', '\n']);
        if needs_quotes { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell }
    });
    out.extend(Vec::from_iter(cells).join(delimiter.encode_utf8(&mut [0; 4])).as_bytes());
}
