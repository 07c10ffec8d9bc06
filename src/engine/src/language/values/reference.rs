//! The syntax of `$name`, `$name.field` and `${name}`.

use super::{
    fault::{Result, Span},
    node::{Kind, Node},
};

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// A dotted path.
    Reference(&'a str),
}

/// Splits `text` into its plain stretches and its references.
pub fn pieces(text: &str, span: Span) -> Result<Vec<Piece<'_>>> {
    if let Some(path) = text.strip_prefix('$').filter(|path| is_path(path)) {
        return Ok(vec![Piece::Reference(path)]);
    }
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        pieces.push(Piece::Text(before));
        if let Some(braced) = after.strip_prefix('{') {
            let Some((path, after)) = braced.split_once('}').filter(|it| is_path(it.0)) else {
                let fault = span.fault("expected a param or axis between `${` and `}`");
                return Err(fault.hint("there are no expressions; write `$$` for a dollar"));
            };
            pieces.push(Piece::Reference(path));
            rest = after;
        } else if let Some(name) = leading_identifier(after) {
            let message = format!("inside longer text write `${{{name}}}`, or `$$` for a dollar");
            return Err(span.fault(message));
        } else {
            pieces.push(Piece::Text("$"));
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    pieces.push(Piece::Text(rest));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

/// The paths that `node` refers to. Text with a faulty reference is left for resolving to refuse.
pub fn references(node: &Node) -> Vec<&str> {
    let mut paths = Vec::new();
    if node.literal {
        return paths;
    }
    node.walk(&mut |node| {
        if let (Kind::Text(text), false) = (&node.kind, node.literal) {
            for piece in pieces(text, node.span).unwrap_or_default() {
                if let Piece::Reference(path) = piece {
                    paths.push(path);
                }
            }
        }
    });
    paths
}

/// The names of the variables that bash would expand in `script`.
pub fn mentions(script: &str) -> impl Iterator<Item = &str> {
    script.split('$').skip(1).filter_map(|after| {
        let braced = after.strip_prefix('{').map(|name| name.trim_start_matches(['#', '!']));
        leading_identifier(braced.unwrap_or(after))
    })
}

pub fn is_identifier(name: &str) -> bool {
    leading_identifier(name) == Some(name)
}

/// The param or axis that a path starts from.
pub fn root(path: &str) -> &str {
    path.split_once('.').map_or(path, |(root, _)| root)
}

/// Whether `inner` is the path `outer` or lies inside it.
pub fn covers(outer: &str, inner: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub fn overlap(one: &str, other: &str) -> bool {
    covers(one, other) || covers(other, one)
}

pub fn leading_identifier(text: &str) -> Option<&str> {
    let end = text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(text.len());
    Some(&text[..end]).filter(|name| name.starts_with(|it: char| !it.is_ascii_digit()))
}

fn is_path(path: &str) -> bool {
    let in_field = |it: char| it.is_alphanumeric() || it == '_' || it == '-';
    is_identifier(root(path))
        && path.split('.').all(|field| !field.is_empty() && field.chars().all(in_field))
}
