//! Moves files of any size in parts, several at a time, and hashes them on the way.

use crate::{Error, Hash, Result, Storage, connect::Connection, error::Cause};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, MultipartUpload, ObjectStoreExt, path::Path};
use std::{
    io::{Read, Write},
    time::Duration,
};

/// The bytes of one request.
const PART: u64 = 16 << 20;
/// The most parts that S3 takes for one object.
const MOST_PARTS: u64 = 10_000;
/// The parts of one file that are under way at once.
const IN_FLIGHT: u64 = 6;
/// How long a server gets to drop the parts of an upload that has failed.
const ABORTING: Duration = Duration::from_secs(2);

impl Storage {
    /// Makes an object of the first `size` bytes of `source`, but only if they have this hash.
    pub fn upload(&self, name: &str, mut source: impl Read, size: u64, hash: Hash) -> Result<()> {
        let (part, mut begun) = (PART.max(size.div_ceil(MOST_PARTS)), None);
        let uploaded = self.call(name, async |connection, path| {
            let _memory = connection.reserve(size.min(part * IN_FLIGHT)).await;
            if size <= part {
                let bytes = read_part(&mut source, size)?;
                require(blake3::hash(&bytes) == hash, Error::WrongHash)?;
                return Ok(connection.writer.put(path, bytes.into()).await.map(drop)?);
            }
            let upload = begun.insert(connection.writer.put_multipart(path).await?);
            require(
                send_parts(&mut **upload, source, size, part).await? == hash,
                Error::WrongHash,
            )?;
            Ok(upload.complete().await.map(drop)?)
        });
        if let (Err(_), Some(mut upload)) = (&uploaded, begun) {
            // If this fails, the parts take up room, but they are no object.
            let abort = async move { tokio::time::timeout(ABORTING, upload.abort()).await };
            self.connection()?.runtime.block_on(abort).ok();
        }
        uploaded
    }

    /// Writes an object to `target`, but never more than `size` bytes. After an error, what was
    /// written must not be used.
    pub fn download(
        &self,
        name: &str,
        mut target: impl Write,
        size: u64,
        hash: Hash,
    ) -> Result<()> {
        self.call(name, async |connection, path| {
            let _memory = connection.reserve(size.min(PART * IN_FLIGHT)).await;
            let starts = stream::iter((0..size).step_by(PART as usize));
            let parts = starts.map(|start| fetch_part(connection, path, start, size));
            let (mut parts, mut hasher) =
                (parts.buffered(IN_FLIGHT as usize), blake3::Hasher::new());
            while let Some(chunks) = parts.try_next().await? {
                for chunk in chunks {
                    hasher.update(chunk.as_ref());
                    require(hasher.count() <= size, Error::WrongSize)?;
                    target.write_all(chunk.as_ref())?;
                }
            }
            require(hasher.finalize() == hash, Error::WrongHash)
        })
    }
}

fn require(holds: bool, otherwise: Error) -> std::result::Result<(), Cause> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn read_part(source: &mut impl Read, size: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size as usize);
    source.take(size).read_to_end(&mut bytes).map(|_| bytes)
}

/// Gives the hash of what was sent.
async fn send_parts(
    upload: &mut dyn MultipartUpload,
    mut source: impl Read,
    size: u64,
    part: u64,
) -> std::result::Result<Hash, Cause> {
    let mut hasher = blake3::Hasher::new();
    let parts = stream::iter((0..size).step_by(part as usize)).map(|start| {
        let sending = read_part(&mut source, part.min(size - start)).map(|bytes| {
            hasher.update(&bytes);
            upload.put_part(bytes.into())
        });
        async { Ok::<_, Cause>(sending?.await?) }
    });
    parts.buffer_unordered(IN_FLIGHT as usize).try_collect::<()>().await?;
    Ok(hasher.finalize())
}

/// The part that begins at `start` of an object that should have `size` bytes.
async fn fetch_part(
    connection: &Connection,
    path: &Path,
    start: u64,
    size: u64,
) -> std::result::Result<Vec<impl AsRef<[u8]> + use<>>, Cause> {
    let range = (size > PART).then(|| (start..size.min(start + PART)).into());
    let part =
        match connection.reader.get_opts(path, GetOptions { range, ..GetOptions::default() }).await
        {
            Ok(part) => part,
            // A range past the end of an object that was cut short is no outage.
            Err(error) if size > PART => {
                require(connection.reader.head(path).await?.size == size, Error::WrongSize)?;
                return Err(error.into());
            }
            Err(error) => return Err(error.into()),
        };
    require(part.meta.size == size, Error::WrongSize)?;
    Ok(part.into_stream().try_collect::<Vec<_>>().await?)
}
