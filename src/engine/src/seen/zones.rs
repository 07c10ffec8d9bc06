//! The parts of the file system, by how much of what happens in them counts.
//!
//! `docs/watching.md` gives these lists to users; keep the two alike.

use super::{python, spelling::is_within, variables::Variables};
use crate::{disk::name, watch::normalize};
use std::{
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Zone {
    /// The operating system's own files, and credentials. Nothing counts.
    Plumbing,
    /// Bash or one of the coreutils. It counts only that `PATH` finds it.
    SystemProgram,
    /// Python's standard library and `site-packages`. Only files that are read count.
    Installed,
    /// A tool's cache. A file that is read counts for as long as it is there.
    Cache,
    /// A folder for temporary files, or something directly in it. Only files that are read count,
    /// and their like where the folder is listed. A subfolder is ordinary once the job opens it.
    Temporary,
    /// A folder of the system's libraries, where they are searched for. Only files that are read,
    /// and are not such libraries, count.
    LibrarySearch,
    Ordinary,
}

#[rustfmt::skip]
const PLUMBING: &[&str] = &[
    "/proc", "/sys", "/dev", "/run", "/var/run", "/etc", "/usr/lib/ssl", "/usr/share/ca-certificates",
    "/usr/lib/locale", "/usr/share/locale", "/usr/share/locale-langpack", "/usr/lib64/gconv",
    "/usr/share/zoneinfo", "/lib/terminfo", "/usr/share/terminfo", "/var/lib/sss",
    "/usr/share/fonts", "/usr/local/share/fonts", "/usr/share/fontconfig", "/var/cache/fontconfig",
];
/// Users keep data in these.
const NOT_PLUMBING: &[&str] = &["/dev/shm", "/run/media"];
const LIBRARIES: &[&str] = &["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// In the home folder.
const CREDENTIALS: &[&str] =
    &[".netrc", ".ssh", ".aws", ".azure", ".config/gcloud", ".cache/huggingface/token"];
/// In the home folder.
const CACHES: &[&str] = &[".cache", ".nv", ".triton", ".keras", "scikit_learn_data"];

/// Where the certificates of trusted authorities are.
#[rustfmt::skip]
pub const CERTIFICATE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CONDA_SSL_VERIFY",
    "CARGO_HTTP_CAINFO", "X509_CERT_DIR",
];

/// Where programs keep what they have downloaded or compiled.
#[rustfmt::skip]
pub const CACHE_VARIABLES: &[&str] = &[
    "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "HUGGINGFACE_HUB_CACHE",
    "TRANSFORMERS_CACHE", "TORCH_HOME", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR", "CUDA_CACHE_PATH", "JAX_COMPILATION_CACHE_DIR", "KERAS_HOME",
    "TFHUB_CACHE_DIR", "NUMBA_CACHE_DIR", "SCIKIT_LEARN_DATA", "MPLCONFIGDIR", "PIP_CACHE_DIR",
    "UV_CACHE_DIR", "CONDA_PKGS_DIRS", "APPTAINER_CACHEDIR", "SINGULARITY_CACHEDIR", "CCACHE_DIR",
];

/// The names of experiment trackers' folders.
const TRACKERS: &[&str] = &["mlruns", "wandb", "lightning_logs", ".aim", ".neptune"];

#[rustfmt::skip]
const SYSTEM_PROGRAMS: &[&str] = &[
    "[", "arch", "b2sum", "base32", "base64", "basename", "basenc", "bash", "cat", "chcon", "chgrp",
    "chmod", "chown", "chroot", "cksum", "comm", "cp", "csplit", "cut", "dash", "date", "dd", "df",
    "dir", "dircolors", "dirname", "du", "echo", "env", "expand", "expr", "factor", "false", "fmt",
    "fold", "groups", "head", "hostid", "id", "install", "join", "link", "ln", "logname", "ls",
    "md5sum", "mkdir", "mkfifo", "mknod", "mktemp", "mv", "nice", "nl", "nohup", "nproc", "numfmt",
    "od", "paste", "pathchk", "pinky", "pr", "printenv", "printf", "ptx", "pwd", "readlink",
    "realpath", "rm", "rmdir", "runcon", "seq", "sh", "sha1sum", "sha224sum", "sha256sum",
    "sha384sum", "sha512sum", "shred", "shuf", "sleep", "sort", "split", "stat", "stdbuf", "stty",
    "sum", "sync", "tac", "tail", "tee", "test", "timeout", "touch", "tr", "true", "truncate",
    "tsort", "tty", "uname", "unexpand", "uniq", "unlink", "users", "vdir", "wc", "who", "whoami",
    "yes",
];

/// The zones that depend on the user's variables.
pub struct Zones {
    root: PathBuf,
    credentials: Vec<PathBuf>,
    caches: Vec<PathBuf>,
    temporary: Vec<PathBuf>,
}

impl Zones {
    pub fn new(root: &Path, variables: &Variables) -> Self {
        static NAMED: LazyLock<[Vec<PathBuf>; 3]> = LazyLock::new(|| {
            [CERTIFICATE_VARIABLES, CACHE_VARIABLES, &["TMPDIR"]].map(|names| {
                let paths = names.iter().filter_map(env::var_os).map(PathBuf::from);
                paths.filter(|it| it.is_absolute()).map(|it| normalize(&it)).collect()
            })
        });
        let [certificates, caches, temporary] = NAMED.clone();
        let in_home = |names: &'static [&str]| {
            names.iter().filter_map(|name| Some(variables.home()?.join(name)))
        };
        let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
        Self {
            root: root.into(),
            credentials: in_home(CREDENTIALS).chain(certificates).collect(),
            caches: in_home(CACHES).chain(caches).collect(),
            temporary: usual.into_iter().chain(temporary).collect(),
        }
    }

    pub fn is_folder_for_temporary_files(&self, path: &Path) -> bool {
        self.temporary.iter().any(|it| it == path)
    }

    /// Whether the path is in a tool's own folder, such as `/tmp/hsperfdata_me`.
    fn is_in_temporary(&self, path: &Path, start_of_name: &str) -> bool {
        self.temporary.iter().any(|folder| {
            let rest = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes());
            let rest = rest.and_then(|it| it.strip_prefix(b"/"));
            rest.is_some_and(|it| it.starts_with(start_of_name.as_bytes()))
        })
    }

    pub fn of(&self, path: &Path) -> Zone {
        let in_project = is_within(path, &self.root);
        // A project may itself lie in any of these folders.
        let is_in = |folder: &Path| {
            is_within(path, folder) && !(in_project && is_within(&self.root, folder))
        };
        let is_in_any = |folders: &[&str]| folders.iter().any(|it| is_in(Path::new(it)));
        if python::is_installed(path) {
            Zone::Installed
        } else if is_in_any(PLUMBING) && !is_in_any(NOT_PLUMBING)
            || is_system_library(path)
            || self.credentials.iter().any(|it| is_in(it))
            || path.iter().any(|name| name == ".git")
            // Each Java process looks at the counters that the others keep there.
            || self.is_in_temporary(path, "hsperfdata_")
        {
            Zone::Plumbing
        } else if is_system_program(path) {
            Zone::SystemProgram
        } else if self.caches.iter().any(|it| is_in(it))
            || self.is_in_temporary(path, "torchinductor_")
        {
            Zone::Cache
        } else if is_in_any(LIBRARIES) {
            Zone::LibrarySearch
        } else if !in_project
            && self.temporary.iter().any(|it| path == it || path.parent() == Some(it))
        {
            Zone::Temporary
        } else {
            Zone::Ordinary
        }
    }
}

/// The tracker's folder that a path is or lies in.
pub fn tracker(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| TRACKERS.contains(&name(folder)))
}

pub fn is_system_program(path: &Path) -> bool {
    is_in_system_folder(path) && SYSTEM_PROGRAMS.contains(&name(path))
}

pub fn is_in_system_folder(program: &Path) -> bool {
    let is_system = |folder: &Path| ["/bin", "/usr/bin"].iter().any(|it| folder.as_os_str() == *it);
    program.parent().is_some_and(is_system)
}

pub fn is_library(path: &Path) -> bool {
    let name = name(path);
    name.starts_with("lib") && (name.ends_with(".so") || name.contains(".so."))
}

/// A GPU driver's libraries belong to the machine, wherever they lie.
fn is_system_library(path: &Path) -> bool {
    let is_among_libraries = |folder: &&str| {
        let Some(rest) = path.to_str().and_then(|it| it.strip_prefix(folder)?.strip_prefix('/'))
        else {
            return false;
        };
        // Such as `x86_64-linux-gnu`.
        rest.split_once('/').map_or(rest.contains(".so"), |(first, _)| first.contains("-linux-"))
    };
    LIBRARIES.iter().any(is_among_libraries)
        || ["libcuda.so", "libnvidia-"].iter().any(|start| name(path).starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_systems_plumbing_is_told_from_what_users_install_or_keep() {
        let variables = Variables::new(|name| (name == "HOME").then(|| "/home/me".into()));
        let zones = Zones::new(Path::new("/run/user/project"), &variables);
        for (path, zone) in [
            ("/etc/localtime", Zone::Plumbing),
            ("/lib/x86_64-linux-gnu/libc.so.6", Zone::Plumbing),
            ("/usr/lib64/libm.so.6", Zone::Plumbing),
            ("/usr/local/nvidia/lib64/libcuda.so.1", Zone::Plumbing),
            ("/home/me/.netrc", Zone::Plumbing),
            ("/run/user/project/.git/HEAD", Zone::Plumbing),
            ("/tmp/hsperfdata_me/6141", Zone::Plumbing),
            ("/bin/cat", Zone::SystemProgram),
            ("/usr/lib64/python3.9/site-packages/numpy/core/x.so", Zone::Installed),
            ("/home/me/.cache/pypoetry/v/lib/python3.12/site-packages/a.py", Zone::Installed),
            ("/home/me/.cache/torch/hub/weights", Zone::Cache),
            ("/usr/lib/R/library/stats/libs/stats.so", Zone::LibrarySearch),
            ("/dev/shm/data.npy", Zone::Temporary),
            ("/usr/bin/awk", Zone::Ordinary),
            ("/home/me/bin/cat", Zone::Ordinary),
            ("/etcetera/data", Zone::Ordinary),
            ("/run/media/me/disk/data", Zone::Ordinary),
            ("/run/user/project/data", Zone::Ordinary),
        ] {
            assert_eq!(zones.of(Path::new(path)), zone, "{path}");
        }
    }
}
