//! Serializes an array of plain structs as its bytes: `#[serde(with = "pod_bytes")]`.

use bytemuck::{CheckedBitPattern, NoUninit, checked};
use serde::{Deserialize, Deserializer, Serializer, de::Error};

pub fn serialize<T: NoUninit, S: Serializer>(items: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytemuck::cast_slice(items))
}

pub fn deserialize<'de, T: CheckedBitPattern, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let bytes = <&[u8]>::deserialize(deserializer)?;
    if let Ok(aligned) = checked::try_cast_slice(bytes) {
        return Ok(aligned.to_vec());
    }
    let mut items = Vec::with_capacity(bytes.len() / size_of::<T>());
    for item in bytes.chunks(size_of::<T>()) {
        items.push(checked::try_pod_read_unaligned(item).map_err(D::Error::custom)?);
    }
    Ok(items)
}
