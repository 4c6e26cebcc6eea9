use std::{env, error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    // Local runs build the Java runtime from sources that the binary carries, and Cargo does not track what
    // `include_dir!` reads. This folder has links to them, which `cargo package` replaces with copies.
    println!("cargo::rerun-if-changed=embedded");

    // A cross build has the library only for the wrong machine. Local runs then use Tez's own classes.
    let library = shuffle_library().filter(|_| env::var("HOST") == env::var("TARGET"));
    let bytes = library.map(fs::read).transpose()?.unwrap_or_default();
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("shuffle-library"), bytes)?)
}

/// `cargo install` installs only programs, so the binary carries the library. As a build dependency, that has just been
/// built into a folder of this script's library path.
fn shuffle_library() -> Option<PathBuf> {
    let path = ["LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"].into_iter().find_map(env::var_os)?;
    let files = env::split_paths(&path).filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let libraries = files.filter(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        name.starts_with("libtez_shuffle") && name.ends_with(env::consts::DLL_SUFFIX)
    });
    libraries.max_by_key(|file| file.metadata().and_then(|it| it.modified()).ok()).map(|file| file.path())
}
