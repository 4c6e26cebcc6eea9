fn main() -> Result<(), Box<dyn std::error::Error>> {
    // This folder is a link to the repository's proto/, which `cargo package` replaces with a copy.
    println!("cargo::rerun-if-changed=definitions");
    let files = protox::compile(["master.proto", "workers.proto", "history.proto", "plan.proto"], ["definitions"])?;
    let only_with_services = r#"#[cfg(feature = "services")]"#;
    tonic_prost_build::configure()
        .build_transport(false)
        .btree_map(".")
        .client_mod_attribute(".", only_with_services)
        .server_mod_attribute(".", only_with_services)
        .compile_fds(files)?;
    Ok(())
}
