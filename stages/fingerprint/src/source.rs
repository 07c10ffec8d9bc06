//! Hashes what the compiler reads of a source folder.

use crate::add;
use anyhow::{Result, anyhow};
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use std::{fs, path::Path};
use walkdir::WalkDir;

pub(crate) fn hash(folder: &Path, hasher: &mut blake3::Hasher) -> Result<()> {
    // Hidden files are editors' and file managers' leavings.
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type().is_dir() {
            continue;
        }
        add(hasher, path.strip_prefix(folder)?.as_os_str().as_encoded_bytes());
        if path.extension().is_some_and(|extension| extension == "rs") {
            let tokens = fs::read_to_string(path)?.parse();
            hash_tokens(tokens.map_err(|error| anyhow!("{}: {error}", path.display()))?, hasher);
        } else {
            add(hasher, fs::read(path)?);
        }
    }
    Ok(())
}

fn hash_tokens(stream: TokenStream, hasher: &mut blake3::Hasher) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut rest = tokens.as_slice();
    while let Some(token) = rest.first() {
        if let Some(after) = skip_inert(rest) {
            rest = after;
            continue;
        }
        match token {
            TokenTree::Group(group) => {
                add(hasher, format!("{:?}", group.delimiter()));
                hash_tokens(group.stream(), hasher);
                add(hasher, "");
            }
            // `a && b` and `a & &b` differ only in this.
            TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint => {
                add(hasher, format!("{punct}+"));
            }
            other => add(hasher, other.to_string()),
        }
        rest = &rest[1..];
    }
}

/// The tokens after a leading doc comment or test module, if they start with one.
fn skip_inert(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let (attribute, rest) = match tokens {
        [TokenTree::Punct(hash), TokenTree::Group(attribute), rest @ ..]
        | [TokenTree::Punct(hash), TokenTree::Punct(_), TokenTree::Group(attribute), rest @ ..]
            if hash.as_char() == '#' && attribute.delimiter() == Delimiter::Bracket =>
        {
            (attribute.stream().to_string().replace(' ', ""), rest)
        }
        _ => return None,
    };
    match rest {
        _ if attribute.starts_with("doc=") => Some(rest),
        [TokenTree::Ident(keyword), _name, _body, rest @ ..]
            if attribute == "cfg(test)" && keyword == "mod" =>
        {
            Some(rest)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(source: &str) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        hash_tokens(source.parse().unwrap(), &mut hasher);
        hasher.finalize()
    }

    #[test]
    fn comments_layout_and_tests_change_nothing() {
        let plain = of("fn f() -> u8 { 1 + 2 }");
        assert_eq!(plain, of("//! Top.\n/// Doc.\nfn f()\n  -> u8 {\n 1 /* one */ + 2 // two\n}"));
        assert_eq!(plain, of("fn f() -> u8 { 1 + 2 } #[cfg(test)] mod tests { fn g() {} }"));
    }

    #[test]
    fn any_other_token_changes_it() {
        let sources = [
            "fn f() { a && b }",
            "fn f() { a & &b }",
            "fn f() { (a) && b }",
            "fn f() { (a && b) }",
            "#[inline] fn f() { a && b }",
            "fn f() { a && b } #[cfg(unix)] mod m {}",
            "fn f() { \"a b\" }",
            "fn f() { \"a  b\" }",
        ];
        let distinct: std::collections::HashSet<_> = sources.map(of).into();
        assert_eq!(distinct.len(), sources.len());
    }
}
