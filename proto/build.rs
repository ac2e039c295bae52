//! Generates the gRPC code with protox, so that building needs no `protoc`.

use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=tutti");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(
        ["coordinator", "leases", "pages", "relay"].map(|name| format!("tutti/v1/{name}.proto")),
    )?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    let mut builder = tonic_prost_build::configure().bytes(".tutti.v1.Chunk.data");
    // The labelling page speaks these as JSON.
    for name in ["Card", "CardRef", "Deal", "Desk", "Empty", "Given", "Guess", "Hand"] {
        let derive = "#[derive(serde::Serialize, serde::Deserialize)] #[serde(rename_all = \"snake_case\")]";
        builder = builder.type_attribute(format!(".tutti.v1.{name}"), derive);
    }
    builder.compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
