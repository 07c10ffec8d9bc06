//! A cache's own random number, which `env` values are hashed with.
//!
//! Keys are printed and published. Without the salt, anyone could try passwords against one.

use super::{Store, Workspace};
use crate::{Digest, disk};
use anyhow::Result;
use std::{
    fs::{self, File},
    io::{self, Read, Write},
};

const SALT: &str = "salt";

impl Store {
    /// A cache without a salt has no result that needs one, so a plan may then use any.
    pub(crate) fn salt(&self) -> Result<Digest> {
        Ok(self.saved_salt().map_or_else(random, Ok)?)
    }

    fn saved_salt(&self) -> Option<Digest> {
        fs::read_to_string(self.top.join(SALT)).ok()?.parse().ok()
    }
}

impl Workspace {
    /// Gives the cache a salt if it has none.
    pub fn salt(&self) -> Result<Digest> {
        let _lock = self.lock(Digest::of(SALT))?;
        let create = || -> Result<Digest> {
            let (salt, draft) = (random()?, self.temporary());
            let mut file = File::create(&draft)?;
            file.write_all(salt.hex().as_bytes())?;
            disk::sync(&file)?;
            fs::rename(draft, self.store.top.join(SALT))?;
            Ok(salt)
        };
        self.store.saved_salt().map_or_else(|| self.store.cannot_write(create()), Ok)
    }
}

fn random() -> io::Result<Digest> {
    Digest::of_reader(File::open("/dev/urandom")?.take(32))
}
