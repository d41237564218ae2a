//! Generates the API's code, without `protoc`.

use std::error::Error;
use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=amdc");
    let descriptors = protox::compile(["amdc/v1/compiler.proto"], ["."])?;
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    tonic_prost_build::configure()
        .bytes(".")
        // So that adding a field or a value breaks no program.
        .type_attribute(".", "#[non_exhaustive]")
        .compile_fds(descriptors)?;
    Ok(())
}
