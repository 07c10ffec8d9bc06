//! A drawing as a PDF, with the same bytes every time.

use anyhow::{Result, anyhow};
use lopdf::{Document, Object, ObjectId};
use resvg::usvg::Tree;
use std::collections::HashMap;

pub fn pdf(tree: &Tree) -> Result<Vec<u8>> {
    let drawn = svg2pdf::to_pdf(tree, Default::default(), Default::default());
    let drawn = drawn.map_err(|error| anyhow!("cannot make a PDF: {error}"))?;
    // svg2pdf orders names and numbers objects as its hash maps happen to. So the names are sorted,
    // and the objects numbered in the order in which they are then reached.
    let mut document = Document::load_mem(&drawn)?;
    let reached = document.traverse_objects(|object| match object {
        Object::Dictionary(names) => names.as_hashmap_mut().sort_keys(),
        Object::Stream(stream) => stream.dict.as_hashmap_mut().sort_keys(),
        _ => {}
    });
    let numbers: HashMap<_, ObjectId> = reached.into_iter().zip((1..).map(|it| (it, 0))).collect();
    let renumber = |(id, object)| Some((*numbers.get(&id)?, object));
    document.objects =
        std::mem::take(&mut document.objects).into_iter().filter_map(renumber).collect();
    document.traverse_objects(|object| {
        if let Object::Reference(id) = object {
            *id = numbers[id];
        }
    });
    let mut bytes = Vec::new();
    document.save_to(&mut bytes)?;
    Ok(bytes)
}
