//! The gRPC API of the amdc daemon, generated from `amdc/v1/compiler.proto`.

pub mod v1 {
    tonic::include_proto!("amdc.v1");
}

/// The encoded `FileDescriptorSet`, for server reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The largest source file that the daemon accepts, in bytes.
pub const SOURCE_LIMIT: usize = 256 << 20;
