//! One source has the same fingerprints however it reaches the compiler.

use pipe_fingerprint::expression;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs `script` in a new folder, with the workspace's path in `$workspace`.
fn made_by(name: &str, script: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fingerprints").join(name);
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-ec", script]).current_dir(&folder).env("workspace", WORKSPACE);
    let done = bash.output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    folder
}

/// `copy` gives the folder of a stage crate's copy, from the name of its folder in `stages/`.
fn assert_as_in_checkout(copy: impl Fn(&str) -> PathBuf) {
    let mut compared = 0;
    for entry in fs::read_dir(Path::new(WORKSPACE).join("stages")).unwrap() {
        let folder = entry.unwrap().path();
        if folder.join("build.rs").exists() {
            let name = folder.file_name().unwrap().to_str().unwrap();
            assert_eq!(expression(&copy(name)).unwrap(), expression(&folder).unwrap(), "{name}");
            compared += 1;
        }
    }
    assert!(compared > 0);
}

#[test]
#[ignore = "needs git"]
fn a_clone_has_the_fingerprints_of_the_checkout() {
    // A repository of its own, so that changes which are not committed yet are in it too.
    let script = r#"git init --quiet origin
        git -C origin --work-tree "$workspace" add --all
        git -C origin -c user.name=test -c user.email=test@example.org commit --quiet -m all
        git clone --quiet origin clone"#;
    let folder = made_by("git", script);
    assert_as_in_checkout(|name| folder.join("clone/stages").join(name));
}

#[test]
#[ignore = "needs the registry's index"]
fn the_packages_have_the_fingerprints_of_the_checkout() {
    let script = r#"cargo package --manifest-path "$workspace/Cargo.toml" --workspace --locked \
            --no-verify --allow-dirty --target-dir .
        for package in package/*.crate; do tar --extract --file "$package"; done"#;
    let folder = made_by("crates", script);
    assert_as_in_checkout(|name| folder.join(format!("pipe-{name}-{}", env!("CARGO_PKG_VERSION"))));
}

#[test]
#[ignore = "needs uv"]
fn the_python_source_distribution_has_the_fingerprints_of_the_checkout() {
    let script = r#"uv build --sdist --out-dir . "$workspace"
        mkdir unpacked
        tar --extract --file ./*.tar.gz --directory unpacked --strip-components 1
        cargo tree --locked --manifest-path unpacked/Cargo.toml"#;
    let folder = made_by("sdist", script);
    assert_as_in_checkout(|name| folder.join("unpacked/stages").join(name));
}

#[test]
fn a_dependency_counts_only_for_the_crates_that_use_it() {
    let script = r#"mkdir stages
        cp "$workspace"/Cargo.{toml,lock} .
        cp -RP "$workspace"/stages/{fft,format-table} stages"#;
    let folder = made_by("updated", script);
    let both =
        || ["fft", "format-table"].map(|it| expression(&folder.join("stages").join(it)).unwrap());
    for (file, old, new) in [
        // A dependency of a dependency.
        (
            "Cargo.lock",
            "name = \"num-complex\"\nversion = \"",
            "name = \"num-complex\"\nversion = \"9",
        ),
        (
            "Cargo.toml",
            "rustfft = \"6\"",
            "rustfft = { version = \"6\", default-features = false }",
        ),
    ] {
        let before = both();
        let text = fs::read_to_string(folder.join(file)).unwrap();
        assert!(text.contains(old), "{file} has no {old}");
        fs::write(folder.join(file), text.replace(old, new)).unwrap();
        let after = both();
        assert_ne!(before[0], after[0], "{file}");
        assert_eq!(before[1], after[1], "{file}");
    }
}
