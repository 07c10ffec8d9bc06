//! Named objects in a folder, S3, GCS or Azure. It knows nothing of what they hold.
//!
//! Every call of a [`Storage`] blocks, and many threads may call at once. An object appears whole
//! or not at all. No error holds a credential.

mod address;
mod aws;
mod connect;
mod error;
mod transfer;

pub use {address::Address, blake3::Hash, error::Error};

use connect::Connection;
use futures_util::future::{Either, select};
use object_store::{ObjectStoreExt, PutMode, PutPayload, path::Path};
use std::{
    pin::pin,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

/// How often a call that waits looks for an interruption.
const TICK: Duration = Duration::from_millis(100);

pub type Result<T> = std::result::Result<T, Error>;

pub struct Storage {
    address: Address,
    /// Made by the first call, so a run that needs nothing from here pays nothing.
    connection: OnceLock<Result<Connection>>,
    /// Why the first call that was given up failed. Later calls fail at once.
    outage: OnceLock<String>,
    interrupt: Option<&'static AtomicBool>,
}

impl Storage {
    /// Once `interrupt` is set, every call ends.
    pub fn new(address: Address, interrupt: Option<&'static AtomicBool>) -> Self {
        Self { address, connection: OnceLock::new(), outage: OnceLock::new(), interrupt }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// `None` if there is no such object. One of more than `most` bytes counts as damaged.
    pub fn get(&self, name: &str, most: u64) -> Result<Option<Vec<u8>>> {
        let got = self.call(name, async |connection, path| {
            let object = connection.reader.get(path).await?;
            if object.meta.size > most {
                return Err(Error::WrongSize.into());
            }
            let _memory = connection.reserve(object.meta.size).await;
            Ok(object.bytes().await?.into())
        });
        unless_missing(got)
    }

    /// `None` if there is no such object.
    pub fn size(&self, name: &str) -> Result<Option<u64>> {
        let head = async |it: &Connection, path: &Path| Ok(it.reader.head(path).await?.size);
        unless_missing(self.call(name, head))
    }

    /// The last parts of the names in a folder, the newest first.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.call(folder, async |connection, path| {
            let mut objects = connection.reader.list_with_delimiter(Some(path)).await?.objects;
            objects.sort_by_key(|it| std::cmp::Reverse(it.last_modified));
            Ok(objects.iter().filter_map(|it| it.location.filename()).map(String::from).collect())
        })
    }

    /// Replaces any object of that name.
    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.call(name, async |it, path| Ok(it.writer.put(path, bytes.into()).await.map(drop)?))
    }

    /// Writes nothing and gives `false` if the name is taken. A storage that cannot promise that
    /// replaces the object.
    pub fn put_new(&self, name: &str, bytes: Vec<u8>) -> Result<bool> {
        self.call(name, async |connection, path| {
            let (writer, payload) = (&connection.writer, PutPayload::from(bytes));
            match writer.put_opts(path, payload.clone(), PutMode::Create.into()).await {
                Ok(_) => Ok(true),
                Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                Err(_) => Ok(writer.put(path, payload).await.map(|_| true)?),
            }
        })
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|it| it.load(Ordering::Relaxed))
    }

    /// Why no call can succeed any more.
    fn objection(&self) -> Option<Error> {
        let outage = || self.outage.get().cloned().map(Error::Unavailable);
        self.is_interrupted().then_some(Error::Interrupted).or_else(outage)
    }

    /// Does `work` with the object's full path, until it ends or another call has found an outage.
    fn call<T>(
        &self,
        name: &str,
        work: impl AsyncFnOnce(&Connection, &Path) -> std::result::Result<T, error::Cause>,
    ) -> Result<T> {
        self.objection().map_or(Ok(()), Err)?;
        let (connection, path) = (self.connection()?, self.address.path(name));
        let objection = async {
            loop {
                tokio::time::sleep(TICK).await;
                if let Some(objection) = self.objection() {
                    return objection;
                }
            }
        };
        let done = connection.runtime.block_on(async {
            match select(pin!(work(connection, &path)), pin!(objection)).await {
                Either::Left((done, _)) => done.map_err(|it| it.explain(&connection.secrets)),
                Either::Right((objection, _)) => Err(objection),
            }
        });
        done.map_err(|error| match error {
            Error::Unavailable(why) => Error::Unavailable(self.outage.get_or_init(|| why).clone()),
            error => error,
        })
    }

    fn connection(&self) -> Result<&Connection> {
        self.connection
            .get_or_init(|| Connection::open(&self.address))
            .as_ref()
            .map_err(Error::clone)
    }
}

fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Missing) => Ok(None),
        result => result.map(Some),
    }
}
