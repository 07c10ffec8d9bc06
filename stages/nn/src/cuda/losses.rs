//! Keeps each sample's loss on the card until it is asked for, so that no step waits for the card.

use super::{memory::Buffer, stream::Stream};
use crate::Fault;
use std::{ops::Range, sync::Mutex};

/// The fewest values in a page.
const PAGE: usize = 1 << 16;

/// The losses of one batch.
#[derive(Clone, Debug)]
pub struct Mean {
    page: Buffer,
    values: Range<usize>,
}

/// The pages that losses are written to. Each is used again once no [`Mean`] lies in it.
#[derive(Debug, Default)]
pub(super) struct Pages(Mutex<(Vec<Buffer>, usize)>);

impl Pages {
    /// Room for the losses of `terms` batches of `rows` samples, end to end.
    pub fn reserve(&self, stream: &Stream, terms: usize, rows: usize) -> Result<Vec<Mean>, Fault> {
        // The last page is the one that is being filled, up to `used`.
        let (pages, used) = &mut *self.0.lock().expect("nothing panics under this lock");
        let length = terms * rows;
        if pages.last().is_none_or(|page| *used + length > page.length()) {
            let free = pages.iter().position(|it| !it.has_clones() && it.length() >= length);
            // A graph does not know what its kernels write through a varying address. An upload
            // sends the queue first, so no command in a graph has used this memory for anything else.
            let new = || stream.upload(&vec![0f32; length.max(PAGE)]);
            let page = free.map_or_else(new, |at| Ok(pages.remove(at)));
            pages.push(page?);
            *used = 0;
        }
        let (page, starts) = (&pages[pages.len() - 1], (*used..).step_by(rows).take(terms));
        *used += length;
        Ok(starts.map(|start| Mean { page: page.clone(), values: start..start + rows }).collect())
    }
}

impl Mean {
    pub(super) fn address(&self) -> u64 {
        self.page.at(self.values.start * size_of::<f32>())
    }
}

/// It copies neighbouring batches from the card together.
pub(super) fn read(stream: &Stream, means: &[Mean]) -> Result<Vec<f64>, Fault> {
    let mut all = Vec::new();
    let follows =
        |a: &Mean, b: &Mean| a.page.at(0) == b.page.at(0) && a.values.end <= b.values.start;
    for run in means.chunk_by(follows) {
        let (start, end) = (run[0].values.start, run[run.len() - 1].values.end);
        let values = stream.download_part(&run[0].page, start..end)?;
        all.extend(run.iter().map(|Mean { values: range, .. }| {
            let losses = &values[range.start - start..range.end - start];
            losses.iter().map(|&loss| f64::from(loss)).sum::<f64>() / losses.len() as f64
        }));
    }
    Ok(all)
}
