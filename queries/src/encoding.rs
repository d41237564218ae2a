//! Values as the bytes that are hashed and stored.

use postcard::ser_flavors::Flavor;
use serde::Serialize;

use crate::Digest;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::serialize_with_flavor(value, Buffer(Vec::new())).expect("the compiler's types always serialize")
}

/// The key of a record. It is a keyed hash, so it never equals the digest of any content.
pub fn key_of(purpose: &str, inputs: &impl Serialize) -> Digest {
    blake3::keyed_hash(include_bytes!(concat!(env!("OUT_DIR"), "/identity.bin")), &encode(&(purpose, inputs)))
}

/// Most results are one long run of bytes and a few fields. It leaves room for those, which would double a plain vector.
struct Buffer(Vec<u8>);

impl Flavor for Buffer {
    type Output = Vec<u8>;

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        if bytes.len() > self.0.capacity() - self.0.len() {
            self.0.reserve(bytes.len() + bytes.len() / 8 + 128);
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}
