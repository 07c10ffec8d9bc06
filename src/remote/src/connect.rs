//! Makes the clients of a storage, with the credentials and settings of the environment.

use crate::{
    Address, Error,
    address::{Cloud, is_plain_name},
    aws,
    error::summarize,
};
use anyhow::{Result, ensure};
use object_store::{
    BackoffConfig, ClientOptions, ObjectStore, RetryConfig, aws::AmazonS3Builder,
    azure::MicrosoftAzureBuilder, gcp::GoogleCloudStorageBuilder, local::LocalFileSystem,
};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::{
    runtime::{self, Runtime},
    sync::{Semaphore, SemaphorePermit},
};

/// A request is tried this many more times, with pauses that grow up to two seconds.
const RETRIES: usize = 4;
const CONNECTING: Duration = Duration::from_secs(5);
/// How long a server may say nothing while we read.
const SILENCE: Duration = Duration::from_secs(15);
/// How long one request that writes may take. A server says nothing until it has all the data.
const WRITING: Duration = Duration::from_secs(20 * 60);
/// The MiB of data that all transfers together hold at once.
const MEMORY: u32 = 256;

/// By the names of their variables, in lower case.
pub type Settings = BTreeMap<String, String>;

pub struct Connection {
    pub reader: Arc<dyn ObjectStore>,
    pub writer: Arc<dyn ObjectStore>,
    pub runtime: Runtime,
    /// What no message may repeat.
    pub secrets: Vec<String>,
    memory: Semaphore,
}

impl Connection {
    pub fn open(address: &Address) -> Result<Self, Error> {
        let mut settings = Settings::new();
        let opened = clients(address, &mut settings).and_then(|[reader, writer]| {
            let runtime =
                runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
            let memory = Semaphore::new(MEMORY as usize);
            Ok(Self { reader, writer, runtime, secrets: secrets(&settings), memory })
        });
        opened
            .map_err(|error| Error::Unavailable(summarize(&error.to_string(), &secrets(&settings))))
    }

    /// Waits until this many more bytes may be held.
    pub async fn reserve(&self, bytes: u64) -> SemaphorePermit<'_> {
        let mebibytes = (bytes >> 20).min(MEMORY.into()) as u32;
        self.memory.acquire_many(mebibytes).await.expect("it is never closed")
    }
}

/// One to read with and one to write with, which differ in their timeouts.
fn clients(address: &Address, settings: &mut Settings) -> Result<[Arc<dyn ObjectStore>; 2]> {
    let (cloud, bucket) = match address {
        Address::Folder(folder) => {
            ensure!(folder.is_dir(), "there is no such folder");
            let store = Arc::new(LocalFileSystem::new_with_prefix(folder)?);
            return Ok([store.clone(), store]);
        }
        Address::Bucket { cloud, bucket, .. } => (*cloud, bucket),
    };
    *settings = environment(cloud);
    if cloud == Cloud::S3 {
        aws::add_profile(settings)?;
    }
    settings.iter().try_for_each(|(name, value)| check(name, value))?;
    // This fails only where the process has a provider already, which then serves.
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is far quicker to build"
    )]
    rustls::crypto::ring::default_provider().install_default().ok();
    // Every cloud's own address is HTTPS, so plain HTTP is used only where the user has written it.
    let options = ClientOptions::new().with_allow_http(true).with_connect_timeout(CONNECTING);
    let reading = options.clone().with_timeout_disabled().with_read_timeout(SILENCE);
    let writing = options.with_timeout(WRITING).with_read_timeout_disabled();
    Ok([
        client(cloud, bucket, settings, reading, 2 * SILENCE)?,
        client(cloud, bucket, settings, writing, WRITING)?,
    ])
}

fn environment(cloud: Cloud) -> Settings {
    let starts: &[&str] = match cloud {
        Cloud::S3 => &["AWS_"],
        Cloud::Gcs => &["GOOGLE_"],
        Cloud::Azure => &["AZURE_", "IDENTITY_ENDPOINT"],
    };
    let variables = std::env::vars_os();
    let variables =
        variables.filter_map(|it| Some((it.0.into_string().ok()?, it.1.into_string().ok()?)));
    variables
        .filter(|(name, value)| starts.iter().any(|it| name.starts_with(it)) && !value.is_empty())
        .map(|(name, value)| (name.to_lowercase(), value))
        .collect()
}

/// Refuses what cannot be part of a request, without repeating it.
fn check(name: &str, value: &str) -> Result<()> {
    let variable = name.to_uppercase();
    let is = |ends: &[&str]| ends.iter().any(|it| name.ends_with(it));
    let is_printable = value.chars().all(|it| it.is_ascii_graphic());
    if is(&["_endpoint", "_endpoint_url", "_endpoint_url_s3", "_base_url"]) {
        let url = url::Url::parse(value).ok().filter(|it| ["http", "https"].contains(&it.scheme()));
        ensure!(
            url.is_some() && value.contains("://") && is_printable && !value.contains(['@', '?']),
            "{variable} must be an http or https URL with no user, password or query"
        );
    } else if is(&["_region", "_account_name"]) {
        ensure!(is_plain_name(value), "{variable} must be only letters, digits and dashes");
    } else if is(&["_access_key_id", "_token"]) {
        ensure!(is_printable, "{variable} has a space, a line break or a letter outside ASCII");
    }
    Ok(())
}

fn secrets(settings: &Settings) -> Vec<String> {
    const SHORTEST: usize = 6;
    let is_secret = |name: &str| ["key", "secret", "token"].iter().any(|it| name.contains(it));
    let secrets =
        settings.iter().filter(|(name, value)| is_secret(name) && value.len() >= SHORTEST);
    secrets.map(|(_, value)| value.clone()).collect()
}

/// A request is not tried again once it has taken `patience`.
fn client(
    cloud: Cloud,
    bucket: &str,
    settings: &Settings,
    options: ClientOptions,
    patience: Duration,
) -> Result<Arc<dyn ObjectStore>> {
    let backoff = BackoffConfig {
        init_backoff: Duration::from_millis(200),
        max_backoff: Duration::from_secs(2),
        base: 3.0,
    };
    let retry = RetryConfig { backoff, max_retries: RETRIES, retry_timeout: patience };
    // The three builders have the same methods, but no trait for them.
    macro_rules! configured {
        ($builder:expr) => {
            settings.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value))).fold(
                $builder.with_client_options(options).with_retry(retry),
                |builder, (key, value)| builder.with_config(key, value),
            )
        };
    }
    Ok(match cloud {
        Cloud::S3 => {
            // Whoever fetches an object checks its hash, so signing the body would only cost time.
            let builder = AmazonS3Builder::new().with_unsigned_payload(true);
            Arc::new(configured!(builder).with_bucket_name(bucket).build()?)
        }
        Cloud::Gcs => Arc::new(
            configured!(GoogleCloudStorageBuilder::new()).with_bucket_name(bucket).build()?,
        ),
        Cloud::Azure => {
            Arc::new(configured!(MicrosoftAzureBuilder::new()).with_container_name(bucket).build()?)
        }
    })
}
