//! The build-time fingerprint of a stage crate's code, so that nobody has to bump a version.
//!
//! It covers the tokens of every Rust file under `src/`, the bytes of every other file there, and
//! the locked versions of the registry crates that the crate depends on. Comments, layout and
//! `#[cfg(test)]` modules are left out. The fingerprint of each `pipe-` crate that the manifest
//! names is mixed in, so a dependency that has none does not compile.

mod dependencies;
mod source;

use std::{env, fs, path::Path};

/// Writes `code.rs`, which defines `CODE`, into the `OUT_DIR` of the crate whose build script calls this.
pub fn export() {
    let folder = env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs build scripts with this set");
    let folder = Path::new(&folder);
    let lock = folder
        .ancestors()
        .map(|parent| parent.join("Cargo.lock"))
        .find(|lock| lock.is_file())
        .expect("a crate in a workspace or a package has a Cargo.lock");
    for watched in [&folder.join("src"), &folder.join("Cargo.toml"), &lock] {
        println!("cargo::rerun-if-changed={}", watched.display());
    }

    let mut hasher = blake3::Hasher::new();
    source::hash(&folder.join("src"), &mut hasher).expect("the crate's source is readable");
    let siblings = dependencies::hash(&folder.join("Cargo.toml"), &lock, &mut hasher)
        .expect("the crate's manifest and lock file are readable");
    let own = format!("0x{}_u128", &hasher.finalize().to_hex()[..32]);
    // A packaged crate cannot see its siblings' source, so the compiler adds their fingerprints.
    let add_sibling = |code, name: &String| {
        format!("{code}.rotate_left(1).wrapping_add({}::CODE)", name.replace('-', "_"))
    };
    let code = siblings.iter().fold(own, add_sibling);
    let text = format!(
        "/// The fingerprint of this crate's code, and of all that it depends on.\n\
         pub const CODE: u128 = {code};\n"
    );
    let out = env::var_os("OUT_DIR").expect("cargo runs build scripts with this set");
    fs::write(Path::new(&out).join("code.rs"), text).expect("the build folder is writable");
}

/// Adds one length-prefixed item, so that neighbours cannot run together.
fn add(hasher: &mut blake3::Hasher, bytes: impl AsRef<[u8]>) {
    let bytes = bytes.as_ref();
    hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
}
