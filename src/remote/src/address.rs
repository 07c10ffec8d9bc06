//! Where a remote is, from the URL or the path that a user gave.

use anyhow::{Context, Result, bail, ensure};
use object_store::path::Path as ObjectPath;
use std::{
    fmt,
    path::{Path, PathBuf},
};

/// It holds no credential, so it may be printed.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Folder(PathBuf),
    Bucket { cloud: Cloud, bucket: String, prefix: ObjectPath },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cloud {
    S3,
    Gcs,
    Azure,
}

impl Cloud {
    fn scheme(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Gcs => "gs",
            Self::Azure => "az",
        }
    }
}

impl Address {
    /// A relative path starts from `base`. An error never repeats a URL, which may hold a password.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        const FORMS: &str =
            "a remote is a folder, s3://BUCKET/PATH, gs://BUCKET/PATH or az://CONTAINER/PATH";
        ensure!(!text.is_empty(), "the remote is empty; {FORMS}");
        let Some((scheme, rest)) = text.split_once("://") else {
            let first = text.split('/').next().unwrap_or_default();
            ensure!(
                !first.contains(':'),
                "{FORMS}; write ./ before a folder with a colon in its name"
            );
            return Self::folder(text, base);
        };
        if scheme == "file" && rest.starts_with('/') {
            return Self::folder(rest, base);
        }
        ensure!(
            !rest.contains(['@', '?', '#']),
            "a remote's URL may hold no user, password or query; give credentials in the \
             environment, such as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        );
        let clouds = [Cloud::S3, Cloud::Gcs, Cloud::Azure];
        let Some(cloud) = clouds.into_iter().find(|it| it.scheme() == scheme) else {
            bail!("{FORMS}; the address of an S3 server of your own goes in AWS_ENDPOINT_URL");
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        ensure!(
            bucket.starts_with(|it: char| it.is_ascii_alphanumeric()) && is_plain_name(bucket),
            "the remote's bucket must be named by letters, digits, `.`, `-` and `_`"
        );
        let prefix = ObjectPath::parse(prefix).ok();
        let prefix =
            prefix.context("the path in the remote's URL has `.`, `..` or an empty part")?;
        Ok(Self::Bucket { cloud, bucket: bucket.into(), prefix })
    }

    fn folder(path: &str, base: &Path) -> Result<Self> {
        let path = match path.strip_prefix("~/") {
            Some(below) => std::env::home_dir().context("there is no home folder")?.join(below),
            None => base.join(path),
        };
        Ok(Self::Folder(std::path::absolute(path)?))
    }

    /// Makes the folder if it is one. A bucket must be there already.
    pub fn create(&self) -> Result<()> {
        let Self::Folder(folder) = self else { return Ok(()) };
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make the remote {self}"))
    }

    pub(crate) fn path(&self, name: &str) -> ObjectPath {
        let name = ObjectPath::from(name);
        match self {
            Self::Folder(_) => name,
            Self::Bucket { prefix, .. } => prefix.parts().chain(name.parts()).collect(),
        }
    }
}

/// Whether it can be part of a host's name.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.chars().all(|it| it.is_ascii_alphanumeric() || ".-_".contains(it))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Bucket { cloud, bucket, prefix } => {
                f.write_str(format!("{}://{bucket}/{prefix}", cloud.scheme()).trim_end_matches('/'))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_and_no_error_repeats_a_password() {
        let parse = |text| Address::parse(text, Path::new("/base"));
        for (text, shown) in [
            ("s3://bucket/a/b/", "s3://bucket/a/b"),
            ("gs://bucket", "gs://bucket"),
            ("az://container/a", "az://container/a"),
            ("file:///data/x", "/data/x"),
            ("shared/a@b", "/base/shared/a@b"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), shown);
        }
        assert_eq!(parse("s3://bucket/a").unwrap().path("v1/x").as_ref(), "a/v1/x");
        for text in [
            "s3://me:hunter2@bucket",
            "s3://me:hun/hunter2@bucket",
            "az://c/p?sig=hunter2",
            "https://host/hunter2",
            "me:hunter2@host/path",
            "s3:/hunter2",
            "s3://b/../hunter2",
            "s3://",
            "",
        ] {
            assert!(!format!("{:#}", parse(text).unwrap_err()).contains("hunter2"), "{text}");
        }
    }
}
