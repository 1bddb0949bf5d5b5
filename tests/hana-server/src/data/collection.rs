//! Vectors and arrays, which are stored as the wire carries them: a count, then the elements.

use super::{Value, decimal, text};
use crate::error::{Code, Result};

/// Reads `[1,2.5]`.
pub(super) fn parse_vector(bytes: &[u8]) -> Result<Vec<u8>> {
    let text = text::decode(bytes);
    let invalid = || Code::Number.error(format!("'{text}' is not a vector"));
    let elements = text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).ok_or_else(invalid)?;
    let mut vector = (elements.split(',').count() as u32).to_le_bytes().to_vec();
    for element in elements.split(',') {
        let element: f32 = decimal::parse(element)?.to_string().parse().map_err(|_| invalid())?;
        vector.extend(element.to_le_bytes());
    }
    Ok(vector)
}

pub(super) fn format_vector(vector: &[u8]) -> String {
    let elements = vector.as_chunks().0.iter().skip(1).map(|element| f32::from_le_bytes(*element).to_string());
    format!("[{}]", elements.collect::<Vec<_>>().join(","))
}

pub(crate) fn integer_array(elements: &[Value]) -> Vec<u8> {
    let mut array = (elements.len() as u32).to_le_bytes().to_vec();
    for element in elements {
        array.push((*element != Value::Null).into());
        if let Value::Integer(integer) = element {
            array.extend((*integer as i32).to_le_bytes());
        }
    }
    array
}
