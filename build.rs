fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The binary carries both folders, and Cargo does not track what `include_dir!` reads.
    println!("cargo::rerun-if-changed=proto");
    println!("cargo::rerun-if-changed=runtime/src/main");
    let files = protox::compile(["master.proto", "workers.proto", "plan.proto"], ["proto"])?;
    tonic_prost_build::configure().build_transport(false).btree_map(".").compile_fds(files)?;
    Ok(())
}
