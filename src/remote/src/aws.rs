//! Adds a profile of `~/.aws/credentials` and `~/.aws/config` to the settings from the environment.

use crate::connect::Settings;
use anyhow::{Result, anyhow, bail, ensure};
use configparser::ini::Ini;
use std::{collections::HashMap, path::PathBuf};

const KEY: &str = "aws_access_key_id";
const CREDENTIALS: [&str; 3] = [KEY, "aws_secret_access_key", "aws_session_token"];
/// With any of these, `object_store` needs no key.
const OTHER_WAYS: [&str; 4] = [
    "aws_web_identity_token_file",
    "aws_container_credentials_relative_uri",
    "aws_container_credentials_full_uri",
    "aws_skip_signature",
];

/// As for the `aws` command, the environment comes first.
pub fn add_profile(settings: &mut Settings) -> Result<()> {
    let named = settings.get("aws_profile").cloned();
    let name = named.as_deref().unwrap_or("default");
    let file = |variable: &str, usual: &str| {
        let usual = || Some(std::env::home_dir()?.join(".aws").join(usual));
        settings.get(variable).map(PathBuf::from).or_else(usual)
    };
    let mut profile =
        section(file("aws_config_file", "config"), &[name, &format!("profile {name}")])?;
    profile.extend(section(file("aws_shared_credentials_file", "credentials"), &[name])?);

    let has_any =
        |settings: &Settings, names: &[&str]| names.iter().any(|it| settings.contains_key(*it));
    for (field, variables) in [
        ("region", ["aws_region", "aws_default_region"]),
        ("endpoint_url", ["aws_endpoint_url", "aws_endpoint"]),
    ] {
        if let Some(value) = profile.remove(field).filter(|_| !has_any(settings, &variables)) {
            settings.insert(variables[0].into(), value);
        }
    }
    if has_any(settings, &CREDENTIALS[..2]) || has_any(settings, &OTHER_WAYS) {
        return Ok(());
    }
    if profile.contains_key(KEY) {
        for field in CREDENTIALS {
            settings.remove(field);
            settings.extend(profile.remove_entry(field));
        }
        return Ok(());
    }
    let signs_in = ["sso_session", "sso_start_url", "role_arn", "credential_process"];
    if named.is_some() || signs_in.iter().any(|it| profile.contains_key(*it)) {
        bail!(
            "the AWS profile `{name}` has no access key; for a role or single sign-on, first run \
             eval \"$(aws configure export-credentials --format env)\""
        );
    }
    // What is left is the role of an EC2 instance, which means nothing to another server.
    let is_elsewhere =
        has_any(settings, &["aws_endpoint_url", "aws_endpoint", "aws_endpoint_url_s3"]);
    let is_off =
        settings.get("aws_ec2_metadata_disabled").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    ensure!(
        !is_elsewhere && !is_off,
        "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
    );
    Ok(())
}

/// The fields of the sections with these names. A file that is not there has none.
fn section(file: Option<PathBuf>, names: &[&str]) -> Result<HashMap<String, String>> {
    let Some(file) = file.filter(|it| it.exists()) else { return Ok(HashMap::new()) };
    let text = std::fs::read_to_string(&file)
        .map_err(|it| anyhow!("cannot read {}: {it}", file.display()))?;
    let mut ini = Ini::new_cs();
    // A secret may have a `#` or a `;` in it.
    ini.set_inline_comment_symbols(Some(&[]));
    let mut sections =
        ini.read(text).map_err(|_| anyhow!("{} is not an INI file", file.display()))?;
    let fields = names.iter().filter_map(|name| sections.remove(*name)).flatten();
    Ok(fields.filter_map(|(name, value)| Some((name.to_lowercase(), value?))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(variables: &[(&str, &str)]) -> Result<Settings> {
        let folder = tempfile::tempdir()?;
        let config =
            "[default]\nregion = a\n[profile lab]\nregion = b\n[profile sso]\nsso_session = x";
        let credentials = "# mine\n[lab]\naws_access_key_id = id\naws_secret_access_key = s#e;c=";
        let mut settings =
            Settings::from_iter(variables.iter().map(|it| (it.0.into(), it.1.into())));
        for (name, text) in
            [("aws_config_file", config), ("aws_shared_credentials_file", credentials)]
        {
            std::fs::write(folder.path().join(name), text)?;
            settings.insert(name.into(), folder.path().join(name).display().to_string());
        }
        add_profile(&mut settings).map(|()| settings)
    }

    #[test]
    fn a_profile_fills_in_what_the_environment_lacks() {
        let lab = settle(&[("aws_profile", "lab"), ("aws_session_token", "stale")]).unwrap();
        assert_eq!([&lab["aws_region"], &lab[KEY], &lab[CREDENTIALS[1]]], ["b", "id", "s#e;c="]);
        assert!(!lab.contains_key("aws_session_token"));
        let own = settle(&[("aws_profile", "lab"), (KEY, "own"), ("aws_region", "c")]).unwrap();
        assert_eq!([&own["aws_region"], &own[KEY]], ["c", "own"]);
        assert!(!own.contains_key(CREDENTIALS[1]));
        assert_eq!(settle(&[]).unwrap()["aws_region"], "a");
    }

    #[test]
    fn a_lack_of_keys_is_an_error_where_an_instances_role_cannot_be_meant() {
        for (variable, value, error) in [
            ("aws_profile", "sso", "`sso` has no access key"),
            ("aws_profile", "typo", "`typo` has no access key"),
            ("aws_endpoint_url", "http://127.0.0.1:9000", "no credentials"),
            ("aws_ec2_metadata_disabled", "true", "no credentials"),
        ] {
            assert!(settle(&[(variable, value)]).unwrap_err().to_string().contains(error));
        }
    }
}
