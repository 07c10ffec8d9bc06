//! Builds small shared libraries that stand in for the system's.

use crate::project::Project;

/// Compiles the Rust `source` into the file `name` of the project, with that `soname`.
pub fn build(project: &Project, name: &str, soname: &str, source: &str) {
    project.write("library.rs", source);
    let status = std::process::Command::new("rustc")
        .args(["--crate-type=cdylib", &format!("-Clink-arg=-Wl,-soname,{soname}"), "-o"])
        .args([project.root.join(name), project.root.join("library.rs")])
        .status();
    assert!(status.unwrap().success());
}
