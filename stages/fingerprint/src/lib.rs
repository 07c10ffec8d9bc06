//! The build-time fingerprint of a stage crate's code, so that nobody has to bump a version.
//!
//! It covers the tokens of every Rust file under `src/`, the bytes of every other file there, the
//! locked versions of the registry crates that the crate depends on, and the features that it asks
//! of them. Comments, layout and `#[cfg(test)]` modules are left out. The fingerprint of each
//! `pipe-` crate that the manifest names is mixed in, so a dependency that has none does not compile.
//!
//! The versions come from the crate's `workspace.lock`, a link to the workspace's `Cargo.lock` that
//! packaging turns into a copy. The `Cargo.lock` in a package would not do: cargo prunes it of the
//! crates that only other members' features bring in, which would give the package other keys.
//!
//! A build script cannot learn which versions cargo chose. They are the lock's under `--locked`.
//! For a build without it, the manifest of `pipe-lab` pins the crates that compute.

mod dependencies;
mod source;

use anyhow::Result;
use std::{env, fs, path::Path};

/// Writes `code.rs`, which defines `CODE`, into the `OUT_DIR` of the crate whose build script calls this.
pub fn export() {
    let folder = env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs build scripts with this set");
    let folder = Path::new(&folder);
    let own = ["src", "Cargo.toml", dependencies::LOCK].map(|name| folder.join(name));
    for watched in own.into_iter().chain(dependencies::workspace_manifest(folder)) {
        println!("cargo::rerun-if-changed={}", watched.display());
    }

    let code = expression(folder).unwrap_or_else(|error| panic!("no fingerprint: {error:#}"));
    let text = format!(
        "/// The fingerprint of this crate's code, and of all that it depends on.\n\
         pub const CODE: u128 = {code};\n"
    );
    let out = env::var_os("OUT_DIR").expect("cargo runs build scripts with this set");
    fs::write(Path::new(&out).join("code.rs"), text).expect("the build folder is writable");
}

/// The Rust expression whose value is the fingerprint of the crate in `folder`.
pub fn expression(folder: &Path) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    source::hash(&folder.join("src"), &mut hasher)?;
    let siblings = dependencies::hash(folder, &mut hasher)?;
    let own = format!("0x{}_u128", &hasher.finalize().to_hex()[..32]);
    // A packaged crate cannot see its siblings' source, so the compiler adds their fingerprints.
    let add_sibling = |code, name: &String| {
        format!("{code}.rotate_left(1).wrapping_add({}::CODE)", name.replace('-', "_"))
    };
    Ok(siblings.iter().fold(own, add_sibling))
}

/// Adds one length-prefixed item, so that neighbours cannot run together.
fn add(hasher: &mut blake3::Hasher, bytes: impl AsRef<[u8]>) {
    let bytes = bytes.as_ref();
    hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
}
