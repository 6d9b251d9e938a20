//! One record as a line of delimited text, quoted as in CSV.

use crate::primitive::utf8;
use crate::{Error, Kind, Result, Struct, StructType, Value};

/// An empty cell is null, and `""` the empty string. Cells are read by
/// [`Type::parse`](crate::Type::parse).
pub fn decode(ty: &StructType, delimiter: char, line: &[u8]) -> Result<Value> {
    let (cells, fields) = (cells(delimiter, line)?, ty.fields());
    if cells.len() != fields.len() {
        let (expected, found) = (fields.len(), cells.len());
        return Err(Error::data(format!(
            "expected {expected} cells separated by {delimiter:?}, found {found}"
        )));
    }
    let values = fields.iter().zip(cells).map(|(field, cell)| {
        let cell = cell.filter(|text| !text.is_empty() || field.ty.kind == Kind::String);
        let value = cell.map_or_else(|| field.ty.conform(Value::Null), |it| field.ty.parse(&it));
        value.map_err(|it| it.within(&field.name))
    });
    Ok(Struct::new(ty.names().clone(), values.collect::<Result<_>>()?).into())
}

/// Adds the cells to `out`, without a line's end.
pub fn encode(cells: &[Value], delimiter: char, out: &mut Vec<u8>) {
    for (index, value) in cells.iter().enumerate() {
        if index > 0 {
            out.extend(delimiter.encode_utf8(&mut [0; 4]).as_bytes());
        }
        match value.to_text() {
            _ if value.is_null() => {}
            text if text.is_empty() || text.contains([delimiter, '"', '\r', '\n']) => {
                out.extend(format!("\"{}\"", text.replace('"', "\"\"")).as_bytes());
            }
            text => out.extend(text.as_bytes()),
        }
    }
}

/// The text of each cell. One that is empty and has no quotes is `None`.
pub fn cells(delimiter: char, line: &[u8]) -> Result<Vec<Option<String>>> {
    let mut rest = utf8(line)?.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    let mut cells = Vec::new();
    loop {
        let mut cell = None;
        while let Some(quoted) = rest.strip_prefix('"') {
            let (part, after) =
                quoted.split_once('"').ok_or_else(|| Error::data("a quote is never closed"))?;
            cell = Some(cell.map_or(part.into(), |before: String| before + "\"" + part));
            rest = after;
        }
        let (bare, after) =
            rest.split_once(delimiter).map_or((rest, None), |it| (it.0, Some(it.1)));
        if cell.is_some() && !bare.trim().is_empty() {
            return Err(Error::data("text follows a closing quote; double a quote within a cell"));
        }
        cells.push(cell.or((!bare.is_empty()).then(|| bare.into())));
        let Some(after) = after else { return Ok(cells) };
        rest = after;
    }
}
