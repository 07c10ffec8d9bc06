//! The built-in stages, one a line.

use pipe_api::Builtin;

pub const BUILTINS: &[Builtin] = &[
    Builtin::of::<pipe_signals::Simulate>(),
    Builtin::of::<pipe_signals::Load>(),
    Builtin::of::<pipe_signals::Extract>(),
    Builtin::of::<pipe_signals::Preprocess>(),
    Builtin::of::<pipe_signals::Inject>(),
    Builtin::of::<pipe_gan::Train>(),
    Builtin::of::<pipe_gan::Generate>(),
    Builtin::of::<pipe_signals::Blend>(),
    Builtin::of::<pipe_signals::Roll>(),
    Builtin::of::<pipe_evaluate::Repeat>(),
    Builtin::of::<pipe_evaluate::Score>(),
    Builtin::of::<pipe_evaluate::Tsne>(),
    Builtin::of::<pipe_evaluate::Match>(),
    Builtin::of::<pipe_evaluate::Distribution>(),
    Builtin::of::<pipe_evaluate::Features>(),
    Builtin::of::<pipe_evaluate::Classes>(),
    Builtin::of::<pipe_evaluate::Augmentation>(),
    Builtin::of::<pipe_evaluate::ClassAugmentation>(),
    Builtin::of::<pipe_evaluate::Floor<pipe_evaluate::Score>>(),
    Builtin::of::<pipe_evaluate::Floor<pipe_evaluate::Match>>(),
    Builtin::of::<pipe_evaluate::Floor<pipe_evaluate::Distribution>>(),
    Builtin::of::<pipe_evaluate::Floor<pipe_evaluate::Features>>(),
    Builtin::of::<pipe_report::Report>(),
];
