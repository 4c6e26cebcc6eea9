fn main() {
    // Local runs build the Java runtime from sources that the binary carries, and Cargo does not track what
    // `include_dir!` reads. This folder has links to them, which `cargo package` replaces with copies.
    println!("cargo::rerun-if-changed=embedded");
}
