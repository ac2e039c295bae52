//! Generates the gRPC code with protox, so that building needs no `protoc`.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=tutti");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(["coordinator", "leases", "relay"].map(|name| format!("tutti/v1/{name}.proto")))?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .bytes(".tutti.v1.Chunk.data")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
