//! Moves files of any size in parts, several at a time, and hashes them on the way.

use crate::{Error, Hash, Result, Storage, connect::Connection, error::Cause};
use blake3::{
    Hasher,
    hazmat::{
        ChainingValue, HasherExt, Mode, left_subtree_len, merge_subtrees_non_root,
        merge_subtrees_root,
    },
};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, GetResultPayload, MultipartUpload, ObjectStoreExt, path::Path};
use std::{collections::BTreeMap, fs::File, io::Read, os::unix::fs::FileExt, time::Duration};

/// The bytes of one request of an upload.
const PART: u64 = 16 << 20;
/// The bytes of one request of a download. It must be a power of two, for [`root_hash`].
const RANGE: u64 = 32 << 20;
/// The bytes of one read from a remote that is a folder.
const CHUNK: u64 = 1 << 20;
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
    pub fn download(&self, name: &str, target: &File, size: u64, hash: Hash) -> Result<()> {
        self.call(name, async |connection, path| {
            let starts = stream::iter((0..size.max(1)).step_by(RANGE as usize));
            let ranges = starts.map(|start| async move {
                let hasher = fetch_range(connection, path, target, start, size).await?;
                Ok::<_, Cause>((start, hasher))
            });
            let ranges = ranges.buffer_unordered(IN_FLIGHT as usize);
            let hashers: BTreeMap<u64, Hasher> = ranges.try_collect().await?;
            require(root_hash(&hashers, size) == hash, Error::WrongHash)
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
    let mut hasher = Hasher::new();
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

/// Writes the range that begins at `start` of an object that should have `size` bytes, as it arrives.
async fn fetch_range(
    connection: &Connection,
    path: &Path,
    target: &File,
    start: u64,
    size: u64,
) -> std::result::Result<Hasher, Cause> {
    let end = size.min(start + RANGE);
    let options =
        GetOptions { range: (size > RANGE).then(|| (start..end).into()), ..GetOptions::default() };
    let answer = match connection.reader.get_opts(path, options).await {
        Ok(answer) => answer,
        // A range past the end of an object that was cut short is no outage.
        Err(error) if size > RANGE => {
            require(connection.reader.head(path).await?.size == size, Error::WrongSize)?;
            return Err(error.into());
        }
        Err(error) => return Err(error.into()),
    };
    require(answer.meta.size == size, Error::WrongSize)?;
    let (mut hasher, mut at) = (Hasher::new(), start);
    hasher.set_input_offset(start);
    let mut take = |chunk: &[u8]| {
        require(at + chunk.len() as u64 <= end, Error::WrongSize)?;
        hasher.update(chunk);
        target.write_all_at(chunk, at)?;
        at += chunk.len() as u64;
        Ok::<_, Cause>(())
    };
    match answer.payload {
        GetResultPayload::Stream(mut chunks) => {
            while let Some(chunk) = chunks.try_next().await? {
                take(&chunk)?;
            }
        }
        // As a stream, a file would come in tiny pieces, each by way of another thread.
        GetResultPayload::File(file, _) => {
            let mut buffer = vec![0; CHUNK.min(end - start) as usize];
            for offset in (start..end).step_by(CHUNK as usize) {
                let chunk = &mut buffer[..CHUNK.min(end - offset) as usize];
                file.read_exact_at(chunk, offset)?;
                take(chunk)?;
                // This lets an interruption through.
                tokio::task::yield_now().await;
            }
        }
    }
    require(at == end, Error::WrongSize).map(|()| hasher)
}

/// The hash of a whole file, from the hashers of its ranges by their starts. BLAKE3 hashes a file as
/// a binary tree, in which each range is a subtree.
fn root_hash(ranges: &BTreeMap<u64, Hasher>, size: u64) -> Hash {
    fn halves(ranges: &BTreeMap<u64, Hasher>, start: u64, size: u64) -> [ChainingValue; 2] {
        let left = left_subtree_len(size);
        [(start, left), (start + left, size - left)].map(|(start, size)| {
            if size <= RANGE {
                return ranges[&start].finalize_non_root();
            }
            let [left, right] = halves(ranges, start, size);
            merge_subtrees_non_root(&left, &right, Mode::Hash)
        })
    }
    if size <= RANGE {
        return ranges[&0].finalize();
    }
    let [left, right] = halves(ranges, 0, size);
    merge_subtrees_root(&left, &right, Mode::Hash)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Address;

    #[test]
    fn a_file_of_any_number_of_ranges_has_its_plain_hash() {
        let bytes = Vec::from_iter(0..251).repeat(5 * RANGE as usize / 250);
        for size in [1, RANGE, RANGE + 1, 2 * RANGE, 3 * RANGE - 1, 5 * RANGE] {
            let bytes = &bytes[..size as usize];
            let hash = |(start, range): (u64, &[u8])| {
                (start, Hasher::new().set_input_offset(start).update(range).clone())
            };
            let ranges = (0..).step_by(RANGE as usize).zip(bytes.chunks(RANGE as usize));
            assert_eq!(root_hash(&ranges.map(hash).collect(), size), blake3::hash(bytes));
        }
    }

    #[test]
    fn an_upload_of_other_bytes_than_were_promised_makes_no_object() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::new(Address::Folder(folder.path().into()), None);
        for size in [10, PART + 10] {
            let uploaded = storage.upload("a/x", std::io::repeat(0), size, blake3::hash(b"other"));
            assert!(matches!(uploaded, Err(Error::WrongHash)));
            assert!(storage.list("a").unwrap().is_empty());
        }
    }
}
