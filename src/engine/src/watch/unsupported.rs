//! The watcher on systems without seccomp, where none can be started.

use super::{Observer, Unavailable};
use std::{
    convert::Infallible,
    io,
    marker::PhantomData,
    process::{Child, Command},
};

pub struct Watcher<O>(Infallible, PhantomData<O>);

impl<O: Observer> Watcher<O> {
    pub fn start() -> Result<Self, Unavailable> {
        Err(Unavailable("watching needs Linux on x86-64 or arm64".into()))
    }

    pub fn spawn(&self, _: Command, _: O) -> io::Result<Child> {
        match self.0 {}
    }

    pub fn finish(&self) -> Option<O> {
        match self.0 {}
    }
}
